"""Usage: python driver.py JOBS_FOLDER

Runs a route's Python blocks in one `__main__` module. For each job N on standard input, it runs
N.py and then writes N.status, with the exit status and the line that failed.
This is the page's interpreter, where runthrough need not be installed.
"""

from __future__ import annotations

import ast
import importlib
import json
import os
import runpy
import signal
import sys
import threading
import traceback
from pathlib import Path
from types import ModuleType
from typing import IO, Any

_TRAFFIC = Path(__file__).parent.parent / "traffic"
_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Main:
    """The namespace in which the page's code runs."""

    def __init__(self, names: dict[str, Any]) -> None:
        self._names = names
        self._loop: Any = None
        self._definitions: list[str] = []  # the source of those in earlier blocks

    def run(self, script: Path, mode: str) -> str:
        """Returns the row for N.status."""
        try:
            self._execute(script, mode)
        except SystemExit as request:
            if request.code is None or isinstance(request.code, int):
                return str(int(request.code or 0))
            print(request.code, file=sys.stderr)
            return "1"
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [frame for frame in frames if Path(frame.filename).parent == script.parent]
            lines = [
                *traceback.format_list(own),
                *traceback.format_exception_only(type(error), error),
            ]
            print("Traceback (most recent call last):\n", *lines, sep="", end="", file=sys.stderr)
            numbers = [frame.lineno for frame in own if frame.filename == str(script)]
            return f"1 {numbers[-1] if numbers else getattr(error, 'lineno', None) or ''}"
        return "0"

    def _execute(self, script: Path, mode: str) -> None:
        source = script.read_text("utf-8")
        statements = ast.parse(source, str(script)).body
        self._write_for_workers(script.with_suffix(".main.py"), source)
        if statements:
            kind = "single" if mode == "example" else "exec"
            flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT if mode else 0
            code = compile(source, str(script), kind, flags, dont_inherit=True)
            if coroutine := eval(code, self._names):
                self._await(coroutine)
        self._definitions += [ast.unparse(s) for s in statements if is_definition(s)]

    def _await(self, coroutine: Any) -> None:
        """All blocks share one event loop, as a notebook's cells do."""
        import asyncio  # which is slow to import

        self._loop = self._loop or asyncio.new_event_loop()
        self._loop.run_until_complete(coroutine)

    def _write_for_workers(self, file: Path, source: str) -> None:
        """A process that `multiprocessing` spawns finds its function by running `__file__`."""
        # A definition may rest on a statement that is left out.
        rows = [f"try: exec({each!a})\nexcept NameError: pass\n" for each in self._definitions]
        file.write_text("".join([*rows, f"exec({source!a})\n"]), "ascii")
        self._names["__file__"] = str(file)


def is_definition(statement: ast.stmt) -> bool:
    """An assignment counts if it calls nothing, since then a worker can safely repeat it."""
    if isinstance(statement, (ast.Assign, ast.AnnAssign)):  # The page's Python may be old.
        return not any(isinstance(node, ast.Call) for node in ast.walk(statement))
    return isinstance(statement, _DEFINITIONS)


def redirect(descriptor: int, path: str) -> None:
    flags = os.O_RDWR | os.O_CREAT | (os.O_APPEND if descriptor else 0)
    opened = os.open(path, flags | getattr(os, "O_BINARY", 0))
    os.dup2(opened, descriptor)
    os.close(opened)


def report_failures_of_threads(jobs_folder: str) -> None:
    """A thread that dies prints its traceback, and the block goes on."""
    show = threading.excepthook

    def report(death: threading.ExceptHookArgs) -> None:
        show(death)
        if death.exc_type is not SystemExit:
            with Path(jobs_folder, os.environ["RUNTHROUGH_JOB"] + ".background").open("a") as file:
                file.write("1\n")

    threading.excepthook = report


def main(jobs_folder: str) -> None:
    sys.path[0] = ""  # the current folder, as in an interactive session
    sys.argv = [""]
    module = sys.modules["__main__"] = ModuleType("__main__")
    serve(os.fdopen(os.dup(0), "rb"), jobs_folder, vars(module))


def serve(requests: IO[bytes], jobs_folder: str, names: dict[str, Any]) -> None:
    """Runs jobs until there are no more, and then ends the interpreter."""
    if hasattr(signal, "SIGHUP"):  # or the end of the session would end the servers that it started
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    if str(_TRAFFIC) not in os.environ.get("PYTHONPATH", ""):  # The page has set its own path.
        runpy.run_path(str(_TRAFFIC / "watch.py"))["watch_sockets"]()
    report_failures_of_threads(jobs_folder)
    page = Main(names)
    shell_state = None
    for request in requests:
        job, mode, streams, folder, variables = json.loads(request)
        # Only what the shell changed is taken over, so that what Python changed lasts too.
        shell_folder, shell_variables = shell_state or (folder, variables)
        if folder != shell_folder:
            os.chdir(folder)
        for name in shell_variables.keys() - variables.keys():
            os.environ.pop(name, None)
        os.environ.update(variables.items() - shell_variables.items(), RUNTHROUGH_JOB=job)
        shell_state = folder, variables
        importlib.invalidate_caches()

        for descriptor, path in enumerate(streams):
            redirect(descriptor, path)
        script = Path(jobs_folder, f"{job}.py")
        status = page.run(script, mode)
        sys.stdout.flush()
        sys.stderr.flush()
        script.with_suffix(".status").write_text(status + "\n", "ascii")
    sys.exit()


if __name__ == "__main__":
    main(*sys.argv[1:])
