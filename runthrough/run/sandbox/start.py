"""Starting a route's sandbox, and finding out whether this machine can have one."""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

import psutil

from runthrough.errors import UsageError
from runthrough.run.isolation.caches import Cache
from runthrough.run.isolation.spawning import Child, Order, Spawner
from runthrough.run.isolation.workspace import Workspace, find_program
from runthrough.run.sandbox import home
from runthrough.run.sandbox.children import SandboxedChild, open_pty
from runthrough.run.sandbox.contents import plan_contents
from runthrough.run.sandbox.view import SandboxView

INSTALL = "sudo apt-get install bubblewrap"
ALLOW_NAMESPACES = "sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"

_HERE = Path(__file__).parent
# What root needs to install a package and to start a service. None reaches beyond the sandbox.
_ROOTS_CAPABILITIES = (
    *("CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETUID", "SETGID", "SETFCAP"),
    *("SYS_CHROOT", "NET_BIND_SERVICE", "AUDIT_WRITE"),
)


class Sandbox(Spawner):
    init: psutil.Process

    def __init__(self, init: psutil.Process, control: socket.socket) -> None:
        self.init, self._control = init, control

    def spawn(self, order: Order) -> Child:
        return SandboxedChild(self._control, order)

    def open_pty(self) -> tuple[int, int, str]:
        return open_pty(self._control)

    def pid_exists(self, pid: int) -> bool:
        return Path(f"/proc/{self.init.pid}/root/proc/{pid}").exists()


@cache
def why_unavailable() -> str | None:
    """Says why this machine has no sandbox, and how to get one. It finds out by starting one."""
    if sys.platform == "win32":
        return "this is Windows. To get one, run inside WSL: wsl --install"
    if sys.platform != "linux":
        return "it needs Linux. To get one, run in a virtual machine: brew install lima"
    if find_program("bwrap") is None:
        return f"bubblewrap is not installed. To get one: {INSTALL}"
    try:
        with closing(Workspace()) as workspace, sandboxed(workspace):
            return None
    except OSError as error:
        return (
            f"{error}. To get one on Ubuntu: {INSTALL} && {ALLOW_NAMESPACES}. "
            "A container must be privileged, with TMPDIR on a volume"
        )


def require_sandbox(option: str = "--on-host") -> None:
    if reason := why_unavailable():
        raise UsageError(
            f"pages run in a sandbox, and there is none here: {reason}\n"
            f"Or pass {option}, which lets a page change whatever you can."
        )


@contextmanager
def sandboxed(
    workspace: Workspace,
    caches: Iterable[Cache] = (),
    needed: Iterable[Path] = (),
    page_text: str = "",
    offline: bool = False,
) -> Iterator[Sandbox]:
    """Gives the workspace the sandbox's view. `needed` is shown even in the user's home."""
    hidden, plan_file = home.hidden_folders(), workspace.view.layers / "plan.json"
    plan = plan_contents(workspace, hidden, caches, needed, page_text)
    control, far_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with far_end:
        plan["descriptor"] = far_end.fileno()
        plan["command"] = [*_bubblewrap(offline), *_python("init.py"), str(far_end.fileno())]
        plan_file.parent.mkdir(exist_ok=True)
        plan_file.write_text(json.dumps(plan), "ascii")
        mounter = subprocess.Popen(
            [*_python("mounts.py"), plan_file],
            env={name: os.environ[name] for name in os.environ.keys() & {"LD_LIBRARY_PATH"}},
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=[far_end.fileno()],
            start_new_session=True,
        )
    with mounter, control:  # closing `control` ends the sandbox, even if the runner is killed
        if not control.recv(16):
            cause = mounter.communicate()[1].decode(errors="replace").strip().rpartition("\n")[2]
            raise OSError(cause or "bubblewrap did not start")
        _, init = psutil.Process(mounter.pid).children(recursive=True)
        workspace.view = SandboxView(workspace.root, hidden, init.pid, mounter)
        yield Sandbox(init, control)


def _bubblewrap(offline: bool) -> list[str]:
    words = [find_program("bwrap") or "bwrap", "--unshare-pid", "--unshare-ipc", "--as-pid-1"]
    words += ["--chdir", "/", "--cap-drop", "ALL", *(["--unshare-net"] if offline else [])]
    if os.getuid():
        return [*words, "--unshare-user", "--uid", str(os.getuid()), "--gid", str(os.getgid())]
    return words + [word for name in _ROOTS_CAPABILITIES for word in ("--cap-add", f"CAP_{name}")]


def _python(script: str) -> list[str]:
    return [sys.executable, "-I", "-S", "-B", str(_HERE / script)]
