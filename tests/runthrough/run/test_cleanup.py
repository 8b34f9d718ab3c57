"""However a route ends, nothing of it remains."""

import os
import signal
import subprocess
import sys
import time
import uuid

import psutil
import pytest

from runthrough.run.isolation import leftovers
from runthrough.run.isolation.workspace import Workspace
from runthrough.run.processes import is_alive
from runthrough.run.servers import ports
from tests.runthrough.run.support import (
    IMAGE,
    LANGUAGES,
    assert_passed,
    bash,
    block,
    needs,
    needs_sandbox,
    on,
    posix_only,
    processes_with,
    server_file,
)

STARTS = {
    "linux": ("bash", "setsid nohup sleep 300 >/dev/null &\npython server.py --port PORT"),
    "docker": (
        "bash",
        "docker run -d --name NAME -p 127.0.0.1:PORT:8000 -v $PWD:/app --entrypoint python "
        f"{IMAGE} /app/server.py --bind 0.0.0.0 --port 8000",
    ),
    "windows": ("bat", "python server.py --port PORT"),
    "powershell": ("powershell", "python server.py --port PORT"),
}
HANG = "python -c \"import time; open('hanging', 'w').close(); time.sleep(SECONDS); 1/0\""
SIGNALS = [pytest.param(name, marks=posix_only("signals")) for name in ("SIGINT", "SIGTERM")]


def accept_interrupts():
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    return folder


def start_runner(page, name, *arguments, **options):
    command = [sys.executable, "-m", "runthrough", "run", page, f"--env=STARTED_BY={name}"]
    return subprocess.Popen([*command, *arguments], **options)


def wait_until_it_hangs(runner, temporary):
    while runner.poll() is None and not list(temporary.glob("*/c/work/walkthrough/hanging")):
        time.sleep(0.05)


def has_container(name):
    listing = ["docker", "ps", "--all", "--quiet", "--filter", f"name={name}"]
    return bool(subprocess.check_output(listing))


@pytest.mark.parametrize("ending", ["failure", "timeout", *SIGNALS])
@pytest.mark.parametrize("route", [on(route) for route in STARTS])
def test_nothing_remains(write, port, temporary, route, ending):
    name = f"runthrough-test-{uuid.uuid4().hex}"
    language, start = STARTS[route]
    hang = HANG.replace("SECONDS", "0" if ending == "failure" else "300")
    page = write(
        server_file(),
        block(language, start.replace("PORT", str(port)).replace("NAME", name)),
        block(language, hang, "timeout 3" if ending == "timeout" else "timeout 200"),
    )
    runner = start_runner(
        page,
        name,
        *["--on-host"] * (ending in ("failure", "SIGTERM")),
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=accept_interrupts if ending == "SIGINT" else None,
    )
    if ending.startswith("SIG"):
        wait_until_it_hangs(runner, temporary)
        assert not ports.is_free(port) and processes_with("STARTED_BY", name)
        for _ in range(2):  # an impatient second one must not cut the clean-up short
            runner.send_signal(getattr(signal, ending))
            time.sleep(0.02)
    output = runner.communicate(timeout=120)[0]

    expected = {"failure": "ZeroDivisionError", "timeout": "did not finish within 3 s"}
    if ending in expected:
        assert runner.returncode == 1 and expected[ending] in output, output
    else:
        assert runner.returncode in (130, -getattr(signal, ending)), output
    assert not processes_with("STARTED_BY", name)
    assert ports.is_free(port)
    assert [path.name for path in temporary.iterdir()] == [f"runthrough-port-{port}.lock"]
    assert route != "docker" or not has_container(name)


def test_a_daemon_that_drops_its_environment_and_ignores_sigterm_is_ended(run, tmp_path):
    daemon = f"trap '' TERM; echo \\$\\$ >{tmp_path}/pid; exec sleep 300"
    assert_passed(run(bash(f'(env -i setsid sh -c "{daemon}" &); sleep 0.3'), on_host=True))
    pid = int((tmp_path / "pid").read_text())
    assert not psutil.pid_exists(pid) or not is_alive(psutil.Process(pid))


@needs("linux")
def test_someone_elses_process_is_left_alone(run):
    with subprocess.Popen(["sleep", "300"]) as bystander:
        assert_passed(run(bash("sleep 300 &"), on_host=True))
        assert bystander.poll() is None
        bystander.kill()


@pytest.mark.parametrize(
    ("route", "command"),
    [
        on("linux", "mktemp"),
        on("windows", "echo a>%TEMP%\\a"),
        on("powershell", "New-TemporaryFile"),
    ],
)
def test_no_temporary_file_remains(run, temporary, route, command):
    assert_passed(run(block(LANGUAGES[route], command)))
    assert not list(temporary.iterdir())


@pytest.mark.parametrize("route", [on(route) for route in STARTS])
def test_the_next_run_clears_up_after_one_that_was_killed(run, write, port, temporary, route):
    name = f"runthrough-test-{uuid.uuid4().hex}"
    language, start = STARTS[route]
    start = start.replace("PORT", str(port)).replace("NAME", name)
    # Most programs end with their terminal. This one outlives it, as a daemon does.
    stubborn = "import time, signal; signal.signal(getattr(signal, 'SIGHUP', 2), signal.SIG_IGN);"
    hang = HANG.replace("SECONDS", "300").replace("import time;", stubborn)
    page = write(server_file(), block(language, start), block(language, hang), name="killed.md")
    other_page = block("bat", "type nul") if os.name == "nt" else bash("true")
    with start_runner(page, name, "--on-host") as runner:
        wait_until_it_hangs(runner, temporary)
        assert_passed(run(other_page))  # which must leave a living runner's things alone
        assert runner.poll() is None
        runner.kill()
    assert processes_with("STARTED_BY", name)
    assert_passed(run(other_page))
    assert not processes_with("STARTED_BY", name) and ports.is_free(port)
    assert [path.name for path in temporary.iterdir()] == [f"runthrough-port-{port}.lock"]
    assert route != "docker" or not has_container(name)


@needs_sandbox
def test_a_sandbox_ends_with_a_runner_that_is_killed(write, temporary):
    name = f"runthrough-test-{uuid.uuid4().hex}"
    with start_runner(write(bash(HANG.replace("SECONDS", "300"))), name) as runner:
        wait_until_it_hangs(runner, temporary)
        started = processes_with("STARTED_BY", name)
        runner.kill()
    assert started and not psutil.wait_procs(started, timeout=30)[1]
    leftovers.sweep()
    assert not list(temporary.iterdir())


def test_the_next_run_removes_what_could_not_be_deleted(temporary, monkeypatch):
    kept, workspace = Workspace(keep=True), Workspace()
    kept.close()
    with monkeypatch.context() as in_use:
        in_use.setattr("shutil.rmtree", lambda *_, **__: None)
        workspace.close()
        leftovers.sweep()
    assert workspace.root.exists()
    leftovers.sweep()
    assert [path.name for path in temporary.iterdir()] == [kept.root.name]
