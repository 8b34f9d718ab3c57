"""On a route's PYTHONPATH: has the page's own Python programs note their HTTP answers.

Every Python of the route runs this as it starts, so it does little, and imports less.
"""

import os
import sys
from importlib.machinery import PathFinder, SourceFileLoader
from types import ModuleType

_HERE = os.path.dirname(__file__)  # noqa: PTH120 (pathlib is slow to import)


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
            traffic = _HERE[: -len("startup")] + "traffic.py"
            _load("runthrough_traffic", traffic).watch_sockets()

    sys.addaudithook(on_event)


sys.path[:] = [entry for entry in sys.path if entry != _HERE]
_is_a_command = sys.argv[0].replace("\\", "/").split("/")[-2:-1] in (["bin"], ["Scripts"])
if "RUNTHROUGH_REQUESTS" in os.environ and sys.version_info[:2] > (3, 8) and not _is_a_command:
    _watch_from_first_socket()
if (_own := PathFinder.find_spec("sitecustomize")) and _own.origin:  # the one that this hides
    _load("sitecustomize", _own.origin)
