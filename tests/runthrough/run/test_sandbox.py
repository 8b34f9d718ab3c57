"""In the sandbox, a page changes nothing of the user's, and sees only the machine's programs."""

import json
import os
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from tests.runthrough.run.support import (
    IMAGE,
    LANGUAGES,
    assert_failed,
    assert_passed,
    bash,
    block,
    needs,
    needs_sandbox,
    on,
    server_file,
    shown,
)

pytestmark = needs_sandbox

# As a user other than root, who gets the sandbox through a user namespace.
AS_ANOTHER_USER = ["unshare", "--map-user=1234", "--map-group=1234"]


def program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def run_command(*arguments, before=()):
    command = [*before, sys.executable, "-m", "runthrough", "run", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def decoy(tmp_path):
    (folder := tmp_path / "a decoy, of mine").mkdir()
    for name in ("changed", "deleted"):
        (folder / name).write_text("mine")
    yield folder
    assert {each.name: each.read_text() for each in folder.iterdir()} == dict.fromkeys(
        ("changed", "deleted"), "mine"
    )


@pytest.mark.parametrize("route", [on(route) for route in LANGUAGES])
def test_writes_outside_the_route_work_and_are_thrown_away(run, decoy, route):
    script = f"""
    import os
    os.chdir({str(decoy)!r})
    open("changed", "a").write(" no more")
    open("new", "w").close()
    os.remove("deleted")
    print(open("changed").read(), *sorted(os.listdir()))
    """
    page = block("text", script, "file change.py"), block(LANGUAGES[route], "python change.py")
    result = run(*page, shown("mine no more changed new"))
    assert_passed(result)
    assert result.is_sandboxed


def test_the_runner_sees_what_the_page_wrote_outside(run, decoy, port):
    assert_passed(
        run(
            server_file(),
            bash(f'mkdir "{decoy}/app"\nmv server.py "{decoy}/app"\ncd "{decoy}/app"'),
            bash(f"python server.py --port {port}"),
            bash("python -m venv --without-pip env\n. env/bin/activate"),
            block("python", "import sys\n\nassert sys.prefix.endswith('/app/env')"),
            block("text", "saved", "file notes.txt"),
            bash("cat notes.txt"),
            shown(".\n├── env\n├── notes.txt\n└── server.py"),
        )
    )


@pytest.mark.skipif(os.name == "nt" or os.getuid() != 0, reason="only root installs packages")
def test_root_can_install_a_package_that_does_not_stay(run):
    if not shutil.which("dpkg-deb"):
        pytest.skip("this is not Debian")
    name = f"decoy{uuid.uuid4().hex}"
    control = f"Package: {name}\\nVersion: 1\\nArchitecture: all\\nDescription: d\\n"
    page = f"""
    mkdir -p p/DEBIAN p/usr/bin
    printf '{control}' > p/DEBIAN/control
    cp /bin/true p/usr/bin/{name} && chown daemon p/usr/bin/{name}
    dpkg-deb --build p && dpkg --install p.deb
    {name}
    """
    assert_passed(run(bash(page)))
    assert not shutil.which(name) and name not in Path("/var/lib/dpkg/status").read_text()


def test_the_kernel_and_the_devices_cannot_be_changed(run):
    page = """
    test ! -w /proc/sys/kernel/core_pattern -a ! -w /sys/kernel
    test ! -O /dev/null || grep -q ' /dev/null ro' /proc/self/mountinfo
    echo discarded > /dev/null
    """
    assert_passed(run(bash(page)))


def test_a_page_sees_and_ends_only_its_own_processes(run):
    mark = uuid.uuid4().hex
    with subprocess.Popen([sys.executable, "-c", "input()", mark], stdin=subprocess.PIPE) as mine:
        page = f"""
        if grep -qs '{mark[:-1]}[{mark[-1]}]' /proc/*/cmdline; then false; fi
        if kill {mine.pid}; then false; fi
        kill -9 1
        """
        assert_passed(run(bash(page), bash("/bin/true")))
        assert mine.poll() is None


def test_of_the_home_only_the_programs_are_there(run, home, monkeypatch):
    program(home / ".tool/lib/helper", "#!/bin/sh\n")
    program(home / ".tool/bin/installed", "#!/bin/sh\n$(dirname $0)/../lib/helper\n")
    linked = program(home / ".local/share/apps/v1/bin/linked", "#!/bin/sh\n")
    program(home / ".local/bin/wrapper", f"#!/bin/sh\nexec '{home}/Downloads/wrapped'\n")
    program(home / "Downloads/wrapped", "#!/bin/sh\n")
    (home / ".local/share/apps/current").symlink_to(linked.parents[1].name)
    (home / ".local/bin/linked").symlink_to("../share/apps/current/bin/linked")
    program(home / ".cargo/bin/bare", "#!/bin/sh\n")
    program(home / "apps/one/beside", "#!/bin/sh\n")
    neighbour = program(home / "apps/one/tool", "#!/bin/sh\n$(dirname $(realpath $0))/beside\n")
    (home / ".local/bin/neighbour").symlink_to(neighbour)
    program(home / "project/bin/task", "#!/bin/sh\n")
    for name in ("project/lib", "project/.git"):
        (home / name).mkdir()
    (home / "ca.pem").touch()
    for name in (
        ".ssh/id",
        ".local/share/keys",
        ".cargo/token",
        ".tool/.env",
        "Downloads/tax",
        "project/key",
    ):
        program(home / name, "private")
    folders = (
        home / ".tool/bin",
        home / ".local/bin",
        home / ".cargo/bin",
        home / "project/bin",
        home,
    )
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)), prepend=os.pathsep)
    monkeypatch.setenv("DECOY_CERT_FILE", str(home / "ca.pem"))
    page = f"""
    installed && linked && wrapper && bare && neighbour && task
    ls {home}/ca.pem
    if grep -rl private {home}; then false; fi
    """
    assert_passed(run(bash(page)))


def test_a_page_can_run_the_tester(run, decoy):
    inner = "<!-- runthrough: file inner.md -->\n````\n" + bash(f'rm -r "{decoy}"') + "````\n\n"
    again = bash("runthrough run inner.md --require all", "not-a-server")
    assert_passed(run(inner, again, bash(f'ls "{decoy}/deleted"')))


def test_another_user_has_the_sandbox_but_no_sudo(write, decoy, tmp_path):
    if os.getuid() == 0 and subprocess.run([*AS_ANOTHER_USER, "true"]).returncode:
        pytest.skip("root cannot act as another user here")
    page = write(bash(f'rm -r "{decoy}"\ntest $(id -u) != 0'), bash("sudo apt-get install x"))
    report = tmp_path / "report.json"
    done = run_command(page, "--report", report, before=() if os.getuid() else AS_ANOTHER_USER)
    (route,) = json.loads(report.read_text())["routes"]
    assert [each["status"] for each in route["blocks"]] == ["passed", "not-run"], done.stdout
    assert route["sandboxed"] and "--on-host" in route["reason"]


def test_the_runner_does_not_write_through_a_link_that_the_page_made(run, write, decoy):
    write("the page's", name="app/link/changed")
    link = bash(f'ln -s "{decoy}" link')
    saved = block("text", "the page's", "file link/deleted")
    assert_passed(run(link, saved, bash("cat link/*", "copy app"), shown("the page'sthe page's")))


@needs("docker")
def test_a_page_sees_what_its_container_writes_outside_the_route(run, decoy):
    inside = "sed -i s/mine/new/ /m/changed; touch /m/made"
    page = f"""
    cd "{decoy}" && cat changed && test ! -e made
    docker run --rm -u $(id -u) -v "$PWD:/m" --entrypoint sh {IMAGE} -c '{inside}'; cat changed made
    """
    assert_passed(run(bash(page), shown("minenew")))


def test_a_program_that_is_gone_is_a_failure_of_the_page(run):
    assert_failed(run(bash("exec no-such-program")), "command-failed", "127")


def test_without_a_sandbox_nothing_runs_unless_asked(write, tmp_path, monkeypatch):
    program(tmp_path / "bin/bwrap", "#!/bin/sh\necho bwrap: denied >&2; exit 1")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    page, report = write(bash(f"touch {tmp_path}/ran")), tmp_path / "report.json"
    refused = run_command(page)
    assert refused.returncode == 2
    assert all(words in refused.stderr for words in ("denied", "install bubblewrap", "--on-host"))
    tests = [sys.executable, "-m", "pytest", "--runthrough", page]
    refused = subprocess.run(tests, capture_output=True, text=True, cwd=tmp_path)
    assert refused.returncode == 2 and "--runthrough-on-host" in refused.stderr
    assert run_command(page, "--dry-run").returncode == 0
    assert not (tmp_path / "ran").exists()

    assert "bash, on the host" in run_command(page, "--on-host", "--report", report).stdout
    assert json.loads(report.read_text())["routes"][0]["sandboxed"] is False
    (tmp_path / "ran").unlink()
    subprocess.run([*tests, "--runthrough-on-host"], capture_output=True, cwd=tmp_path, check=True)
    assert (tmp_path / "ran").exists()
