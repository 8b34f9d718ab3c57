"""On a route's PYTHONPATH: has the page's own Python programs note their HTTP answers,
and every Python program that its reader has closed the pipe.

Every Python of the route runs this as it starts, so it does little, and imports less.
"""

import atexit
import os
import sys
from importlib.machinery import PathFinder, SourceFileLoader
from types import ModuleType

_HERE = os.path.dirname(__file__)  # noqa: PTH120 (pathlib is slow to import)
_FILES = os.environ.get("RUNTHROUGH_FILES", "")  # of the command that bash is running


def _load(name: str, path: str) -> ModuleType:
    module = ModuleType(name)
    module.__file__ = path
    SourceFileLoader(name, path).exec_module(module)
    return module


def _watch_from_first_socket() -> None:
    is_watching = False

    def on_event(event: str, arguments: object) -> None:
        nonlocal is_watching
        if event == "socket.__new__" and not is_watching:
            is_watching = True
            traffic = _HERE[: -len("startup")] + "watch.py"
            _load("runthrough_traffic", traffic).watch_sockets()

    sys.addaudithook(on_event)


def _note_lost_reader() -> None:
    """After `| head`, Python exits with 1 like any failure, and may say nothing of the cause."""
    import select

    if isinstance(getattr(sys, "last_value", None), (type(None), BrokenPipeError)):
        output = select.poll()
        output.register(1, 0)
        if any(events & select.POLLERR for _, events in output.poll(0)):
            os.close(os.open(_FILES + ".piped", os.O_CREAT | os.O_WRONLY))


if _FILES:
    atexit.register(_note_lost_reader)
sys.path[:] = [entry for entry in sys.path if entry != _HERE]
_is_a_command = sys.argv[0].replace("\\", "/").split("/")[-2:-1] in (["bin"], ["Scripts"])
if "RUNTHROUGH_REQUESTS" in os.environ and sys.version_info[:2] > (3, 8) and not _is_a_command:
    _watch_from_first_socket()
if (_own := PathFinder.find_spec("sitecustomize")) and _own.origin:  # the one that this hides
    _load("sitecustomize", _own.origin)
