"""Planning what a route's sandbox holds, and starting it."""

import json
import os
import re
import socket
import stat
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path

import psutil

import runthrough
from runthrough.errors import UsageError
from runthrough.running.caches import Cache
from runthrough.running.sandbox import home
from runthrough.running.sandbox.children import SandboxedChild
from runthrough.running.sandbox.mounts import layer_at
from runthrough.running.sandbox.view import SandboxView
from runthrough.running.spawning import Child, Order, Spawner
from runthrough.running.variables import paths_in_settings
from runthrough.running.workspace import Workspace, find_program

INSTALL = "sudo apt-get install bubblewrap"
ALLOW_NAMESPACES = "sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"

_HERE = Path(__file__).parent
# What root needs to install a package and to start a service. None reaches beyond the sandbox.
_ROOTS_CAPABILITIES = (
    *("CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETUID", "SETGID", "SETFCAP"),
    *("SYS_CHROOT", "NET_BIND_SERVICE", "AUDIT_WRITE"),
)
_KERNEL_SETTINGS = ("/sys", "/proc/sys", "/proc/fs", "/proc/acpi", "/proc/scsi")
_ACCELERATORS = ("nvidia*", "dri", "kfd", "accel", "dxg", "kvm")


class Sandbox(Spawner):
    def __init__(self, init: psutil.Process, control: socket.socket) -> None:
        self._init, self._control = init, control

    def spawn(self, order: Order) -> Child:
        return SandboxedChild(self._control, order)

    def adopts(self, process: psutil.Process) -> bool:
        return self._init in process.parents()

    def pid_exists(self, pid: int) -> bool:
        return Path(f"/proc/{self._init.pid}/root/proc/{pid}").exists()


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
    hidden, layers = home.hidden_folders(), workspace.view.layers
    needed = [*needed, *_needed_by_runner(), *paths_in_settings()]
    shown = home.shown_within(hidden, workspace.search_path, needed)
    places: dict[Path, list[Path]] = {Path("/"): [Path("/")], **{each: [] for each in hidden}}
    places |= {path: [path] for path in shown if not path.is_symlink()}
    for folder in filter(Path.is_dir, shown & places.keys()):
        if folder not in hidden and str(folder) not in workspace.search_path.split(os.pathsep):
            # Such as a project's .env and .git. npm keeps its commands in .bin.
            _leave_out(layers, folder, set(folder.glob(".*")) - {folder / ".bin"})
    for each in caches:
        places[each.place] = each.sources
        _leave_out(layers, each.place, each.private_files())
    links = {path: path.readlink() for path in shown if path.is_symlink()}
    links = {link: to for link, to in links.items() if shown.isdisjoint(link.parents)}
    links[Path("/run/docker.sock")] = workspace.private / "docker.sock"

    control, far_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with far_end:
        plan = {
            "places": {str(place): list(map(str, sources)) for place, sources in places.items()},
            "bindings": _bindings(workspace, links),
            "foreign": _foreign_folders(" ".join([page_text, *workspace.environment.values()])),
            "descriptor": far_end.fileno(),
            "command": [*_bubblewrap(offline), *_python("init.py"), str(far_end.fileno())],
        }
        layers.mkdir(exist_ok=True)
        (layers / "plan.json").write_text(json.dumps(plan), "ascii")
        mounter = subprocess.Popen(
            [*_python("mounts.py"), layers / "plan.json"],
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


def _needed_by_runner() -> list[Path]:
    """The drivers run on the tester's Python. The network's settings may be links into /run."""
    docker = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker")
    own = (sys.executable, sys.prefix, sys.base_prefix, *runthrough.__path__)
    libraries = (entry for entry in sys.path if entry.endswith("-packages"))
    return [
        *map(Path, (*own, *libraries, "/etc/resolv.conf", "/etc/hosts")),
        docker / "cli-plugins",
    ]


def _foreign_folders(text: str) -> list[str]:
    """Returns other users' folders on the way to the paths in the text, which need a stand-in.

    A write makes an overlay copy each folder above it, and only root can copy another's folder.
    """
    if os.getuid() == 0:
        return []
    paths = map(Path, ["/var/tmp", *re.findall(r"(?<![\w/])/\w[^\s\"'`:;|&<>()]*", text)])
    folders = {each for path in paths for each in (path, *path.parents) if os.path.isdir(each)}  # noqa: PTH112
    real = {each for folder in folders for each in (folder.resolve(), *folder.resolve().parents)}
    owners = {folder: folder.stat() for folder in real}
    user = (os.getuid(), os.getgid())
    return [str(each) for each, owner in owners.items() if (owner.st_uid, owner.st_gid) != user]


def _leave_out(layers: Path, place: Path, files: Iterable[Path]) -> None:
    """Marks the files as deleted in the overlay at `place`."""
    upper = layer_at(layers, place) / "upper"
    upper.mkdir(parents=True, exist_ok=True)
    for file in files:
        with suppress(FileExistsError):  # under --from
            os.mknod(upper / file.name, stat.S_IFCHR)


def _bindings(workspace: Workspace, links: Mapping[Path, Path]) -> dict[str, list[str]]:
    """Returns bubblewrap's options for each place that is no overlay."""
    root, layers = str(workspace.root), str(workspace.view.layers)
    devices = (str(path) for pattern in _ACCELERATORS for path in Path("/dev").glob(pattern))
    return {
        "/proc": ["--proc", "/proc"],
        **{folder: ["--ro-bind-try", folder, folder] for folder in _KERNEL_SETTINGS},
        "/dev": ["--dev", "/dev"],
        **{device: ["--dev-bind", device, device] for device in devices},
        # A sandbox inside this one gets a /proc only if one is mounted whole, even out of sight.
        "/run/runthrough/proc": [
            *("--bind", "/proc", "/run/runthrough/proc/whole"),
            *("--tmpfs", "/run/runthrough/proc"),
        ],
        root: ["--bind", root, root],
        layers: ["--tmpfs", layers],
        **{str(link): ["--symlink", str(to), str(link)] for link, to in links.items()},
    }


def _bubblewrap(offline: bool) -> list[str]:
    words = [find_program("bwrap") or "bwrap", "--unshare-pid", "--unshare-ipc", "--as-pid-1"]
    words += ["--chdir", "/", "--cap-drop", "ALL", *(["--unshare-net"] if offline else [])]
    if os.getuid():
        return [*words, "--unshare-user", "--uid", str(os.getuid()), "--gid", str(os.getgid())]
    return words + [word for name in _ROOTS_CAPABILITIES for word in ("--cap-add", f"CAP_{name}")]


def _python(script: str) -> list[str]:
    return [sys.executable, "-I", "-S", "-B", str(_HERE / script)]
