"""Real clients and containers. All that is the user's here is a decoy with a name of its own."""

import json
import subprocess
import sys
import uuid

import docker
import pytest

from runthrough.run.isolation import leftovers
from tests.runthrough.run.support import IMAGE, needs

pytestmark = needs("docker")

RUN = "docker run --user root --init --entrypoint sh"
SLEEP = f"{IMAGE} -c 'sleep 300'"
PROJECT = f"""
services:
  web:
    image: {IMAGE}
    user: root
    stop_signal: SIGKILL
    entrypoint: [sleep, "300"]
    volumes: ["data:/data", "here:/here", "/scratch"]
volumes:
  data:
  here:
    driver_opts: {{type: none, o: bind, device: "${{HERE}}"}}
"""


def as_user(script, **options):
    return subprocess.check_output(["bash", "-ec", script], text=True, **options).strip()


def works(command):
    return subprocess.run(f"{command} version", shell=True, capture_output=True).returncode == 0


def made_by(route_id):
    only = f"-q --filter label=runthrough.route.{route_id}"
    return as_user(
        f"docker ps -a {only}; docker network ls {only}; docker volume ls {only}"
    ).split()


def unique():
    return f"runthrough-test-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def route(start_route):
    yield (route := start_route())
    route.close()
    assert made_by(route.workspace.id) == []


@pytest.fixture(scope="module")
def decoy():
    """The user has a running container, a network and a volume of this name, and idle ones."""
    name = unique()
    try:
        as_user(f"""
            for each in {name} {name}-idle; do
                docker network create $each; docker volume create $each
            done
            docker create --name {name}-idle {IMAGE}
            {RUN} -d --name {name} -v {name}:/data {IMAGE} -c 'echo mine >/data/file; sleep 900'
        """)
        yield name
    finally:
        both = f"{name} {name}-idle"
        as_user(f"docker rm -f {both}; docker network rm {both}; docker volume rm {both}")


def assert_untouched(name):
    as_user(
        " && ".join(f"docker {k} inspect {name}-idle" for k in ("container", "network", "volume"))
    )
    assert as_user(f"docker exec {name} cat /data/file") == "mine"


@pytest.fixture
def folder(tmp_path):
    """This folder of the user's must be the same after the test."""
    (folder := tmp_path / "a, b").mkdir()
    (folder / "file").write_text("mine")
    yield folder
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"file": "mine"}


def test_a_page_sees_and_clears_away_only_its_own(route, decoy):
    listing = "docker ps -a --format {{.Names}}; docker volume ls -q"
    assert route.sh(listing) == ""
    route.sh(f"""
        docker network create {decoy}
        {RUN} -d --name {decoy} --network {decoy} -v {decoy}:/data -v /scratch {SLEEP}
        docker exec {decoy} test ! -e /data/file
    """)
    names = route.sh(listing).split()
    assert len(names) == 3 and names.count(decoy) == 2
    assert (
        route.sh(f"docker ps -f 'name=^{decoy}$' -f volume={decoy} --format {{{{.Names}}}}")
        == decoy
    )
    assert json.loads(route.sh("docker network inspect bridge"))[0]["Containers"] == {}
    assert "runthrough.route" not in route.sh(f"docker inspect {decoy}")
    route.sh("docker rm -f $(docker ps -aq); docker system prune -af --volumes")
    assert route.sh("docker network ls --format {{.Name}}").split() == ["bridge", "host", "none"]
    assert decoy not in route.sh("docker ps -a; docker network ls")
    assert_untouched(decoy)


def test_the_users_cannot_be_reached_by_name_or_id(route, decoy):
    uses = ["--volumes-from ", "--network container:", "--pid container:", "--link "]
    for container in (decoy, as_user(f"docker inspect -f {{{{.Id}}}} {decoy}")):
        commands = [f"docker {verb} {container}" for verb in ("stop", "logs", "container inspect")]
        commands += [f"docker exec {container} true", f"docker cp {container}:/data ."]
        commands += [f"{RUN} --rm {use}{container} {IMAGE} -c true" for use in uses]
        for command in commands:
            done = route.attempt(command)
            assert done.returncode and container in done.stderr, command
    assert "no such object" in route.attempt(f"docker inspect {decoy}").stderr.lower()
    network = as_user(f"docker network inspect -f {{{{.Id}}}} {decoy}-idle")
    for command in (f"network rm {network}", f"volume rm {decoy}-idle", f"rm {decoy}-idle"):
        assert route.attempt(f"docker {command}").returncode
    assert_untouched(decoy)


def test_containers_find_each_other_by_the_pages_names(route):
    route.sh(f"""
        docker network create net
        {RUN} -d --name first --network net {SLEEP}
        {RUN} -d --name db {SLEEP}
        {RUN} --rm --link db --volumes-from db --pid container:db {IMAGE} -c 'getent hosts db'
        docker network connect net db
        docker exec first getent hosts db
        docker rename first renamed
        docker exec db getent hosts renamed
    """)


def test_streams_pass_both_ways(route):
    assert route.sh(f"{RUN} --rm -i {IMAGE} -c 'wc -c'", input="x" * 3_000_000) == "3000000"
    shown = route.sh(f"""
        {RUN} -d --name box {IMAGE} -c 'until [ -e /sent ]; do sleep 0.1; done; cat /sent' >id
        docker exec -t box tty
        echo copied >sent; docker cp -q sent box:/
        docker logs -f box; docker wait box; docker cp -q box:/sent back; cat back
        docker events --since 1m --until=-1s -f container=box --format {{{{.Type}}}}
    """)
    assert shown.split()[:5] == ["/dev/pts/0", "copied", "0", "copied", "container"]


def test_the_sdk_is_filtered_too(route, decoy):
    client = docker.DockerClient(route.address)
    events = client.events(decode=True, filters={"event": "create"})
    as_user(f"docker rm $(docker create {IMAGE})")
    options = {"entrypoint": ["sh", "-c", "echo up; sleep 300"], "name": decoy, "detach": True}
    container = client.containers.run(IMAGE, **options)
    assert next(events)["Actor"]["ID"] == container.id
    events.close()
    assert next(container.logs(stream=True)) == b"up\n"
    assert container.exec_run("echo hello").output == b"hello\n"
    assert [each.name for each in client.containers.list(all=True)] == [decoy]
    client.close()


@pytest.mark.parametrize("compose", ["docker-compose", "docker compose"])
def test_a_compose_project_of_the_same_name_is_left_alone(route, compose, folder, tmp_path):
    if not works(compose):
        pytest.skip(f"{compose} is not installed")
    (tmp_path / "compose.yml").write_text(PROJECT)
    compose = f"HERE='{folder}' {compose} -f {tmp_path}/compose.yml -p {unique()}"
    try:
        as_user(f"{compose} up -d; {compose} exec -T web touch /data/users")
        users = as_user(f"{compose} ps -q")
        shown = route.sh(f"""
            {compose} up -d
            {compose} exec -T web sh -c 'touch /data/pages /here/new; rm /here/file'
            {compose} up -d --force-recreate
            {compose} exec -T web getent hosts web $(docker ps --format {{{{.Names}}}}) >hosts
            {compose} run --rm -T --entrypoint ls web /data
        """)
        assert shown == "pages" and as_user(f"{compose} ps -q") == users
        route.sh(f"{compose} down -v --remove-orphans")
        assert as_user(f"{compose} exec -T web ls /data") == "users"
    finally:
        as_user(f"{compose} down -v")


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, such a folder is read-only")
def test_a_mount_cannot_change_the_host(route, folder):
    (route.workspace.folder / "link").symlink_to(folder)
    mounts = f"""-v '{folder}:/a' --mount 'type=bind,"src={folder}",dst=/b' -v $PWD/link:/c \
        -v '{folder}/file:/file' -v '{folder}/missing:/missing' -v '{folder}:/ro:ro' -v $PWD:/own"""
    script = "cat /a/file; echo x >/file; rm /a/file; touch /b/b /c/c /missing/m /own/o; ls /ro"
    shown = route.sh(f"{RUN} --name box {mounts} {IMAGE} -ec '{script}; ! touch /ro/r'")
    assert shown.split()[:2] == ["mineb", "c"] and (route.workspace.folder / "o").exists()
    seen = json.loads(route.sh("docker inspect box"))[0]["Mounts"]
    assert {mount["Type"] for mount in seen} == {"bind"}
    assert f"{folder}/missing" in {mount["Source"] for mount in seen}
    assert route.sh("docker volume ls -q") == ""
    missing = route.attempt(f"{RUN} --mount type=bind,src={folder.parent}/no,dst=/no {IMAGE}")
    assert "does not exist" in missing.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the sandbox")
def test_a_hidden_folder_is_empty_inside_a_mount(route, folder):
    route.workspace.view.hidden.append(folder)
    shown = route.sh(f"{RUN} --rm -v /:/host:ro {IMAGE} -c 'cd /host{folder.parent}; find .'")
    assert shown.splitlines() == [".", f"./{folder.name}"]


@pytest.mark.skipif(sys.platform != "linux", reason="a socket cannot be mounted into a VM")
@pytest.mark.parametrize("path", ["/var/run/docker.sock", "/var/run"])
def test_a_mount_of_the_socket_gives_the_filter(route, decoy, path):
    (route.workspace.folder / "ask.py").write_text(
        "import socket\n"
        "client = socket.socket(socket.AF_UNIX)\n"
        "client.connect('/var/run/docker.sock')\n"
        "client.sendall(b'GET /containers/json HTTP/1.0\\r\\n\\r\\n')\n"
        "print(client.makefile().readlines()[-1])\n"
    )
    run = f"docker run --rm -i --name asker -v {path}:{path} --entrypoint python {IMAGE} <ask.py"
    assert [each["Names"] for each in json.loads(route.sh(run))] == [["/asker"]]


def test_a_built_image_stays_and_the_users_tag_is_put_back(route):
    users, pages = unique(), unique()
    empty = "tar -cT /dev/null | docker import"
    before = as_user(f"{empty} - {users}")
    (route.workspace.folder / "Dockerfile").write_text(f"FROM {users}\nVOLUME /data\nCMD {pages}")
    try:
        route.sh(f"docker build -t {pages} -t {users} .; docker create {pages}")
        assert len(made_by(route.workspace.id)) == 2  # with the image's volume
        assert as_user(f"docker images -q --no-trunc {users}") != before
        route.sh(f"docker rmi {users}; docker image prune -af")
        route.close()
        assert as_user(f"docker images -q --no-trunc {users}") == before
    finally:
        as_user(f"docker rmi {pages} {users}")


def test_a_kept_route_keeps_its_volumes(start_route):
    kept = start_route(keep=True)
    kept.sh(f"{RUN} -v data:/data {IMAGE} -c 'echo saved >/data/file'")
    kept.close()
    resumed = start_route(root=kept.workspace.root, route_id=kept.workspace.id)
    assert resumed.sh(f"{RUN} -v data:/data {IMAGE} -c 'cat /data/file'") == "saved"
    resumed.close()
    assert made_by(kept.workspace.id) == []


def test_a_filter_works_behind_another_and_is_swept_after_a_kill(route, folder):
    inner = f"""
import os, subprocess
from runthrough.run.docker.filter import Filter
from runthrough.run.isolation.workspace import Workspace
workspace = Workspace()
Filter(workspace, lambda scope: None)
print(workspace.id, flush=True)
subprocess.run('''docker network create net >&2
{RUN} --name box --network net -v data:/data -v '{folder}:/a' {IMAGE} -c 'cat /a/file; rm /a/file'
docker ps -a --format {{{{.Names}}}}''', shell=True, env=workspace.environment)
os._exit(0)
"""
    start = f"TMPDIR={route.workspace.temporary} {sys.executable}"
    route.sh(f"docker create --name box {IMAGE}")
    inner_id, shown = route.sh(start, input=inner).split()
    assert shown == "minebox" and len(made_by(inner_id)) == 4
    route.sh(f"{start} -c 'import {leftovers.__name__} as module; module.sweep()'")
    assert made_by(inner_id) == []
    assert route.sh("docker ps -a --format {{.Names}}") == "box"
