"""Usage: python python_driver.py JOBS_FOLDER FOLDER_OF_PYTEST_EXAMPLES

Runs a route's Python blocks in one namespace. For each job N on standard input it runs N.py,
and writes N.out, N.err and, last, N.status: the exit status and the line that failed.
This is the page's interpreter, where runthrough need not be installed.
"""

from __future__ import annotations

import importlib
import json
import os
import runpy
import sys
import threading
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

Namespace = dict[str, Any]
Runner = Callable[[Path, Namespace], Namespace]

_BESIDE = Path(__file__).parent.parent / "traffic"


def load_runner(library: str) -> Runner:
    """pytest-examples, borrowed from the runner without lending the page its other packages."""
    before = set(sys.modules)
    sys.path.append(library)
    try:
        from pytest_examples import CodeExample
        from pytest_examples.config import ExamplesConfig
        from pytest_examples.run_code import run_code
    except Exception:  # installed for another version of Python than the page's
        return lambda script, names: runpy.run_path(str(script), names, "__main__")
    finally:
        sys.path.pop()
        if library not in sys.path:
            for name in set(sys.modules) - before:
                if (getattr(sys.modules[name], "__file__", None) or "").startswith(library):
                    del sys.modules[name]

    def run(script: Path, names: Namespace) -> Namespace:
        return run_code(
            example=CodeExample.create(script.read_text("utf-8"), path=script),
            python_file=script,
            loader=None,
            config=ExamplesConfig(),
            enable_print_mock=False,
            print_callback=None,
            include_print=None,
            module_globals=names,
            call=None,
        )[1]

    return run


def redirect(descriptor: int, path: Path | str, mode: str) -> None:
    with Path(path).open(mode) as file:
        os.dup2(file.fileno(), descriptor)


def run_job(run: Runner, script: Path, names: Namespace) -> str:
    try:
        names.update(run(script, names))
    except SystemExit as request:
        if isinstance(request.code, int | None):
            return str(request.code or 0)
        print(request.code, file=sys.stderr)
        return "1"
    except Exception as error:
        # Not `extract_tb`, which misreads the frames that pytest-examples makes up.
        own = [
            traceback.FrameSummary(str(script), line, frame.f_code.co_name)
            for frame, line in traceback.walk_tb(error.__traceback__)
            if frame.f_code.co_filename == str(script)
        ]
        message = traceback.format_exception_only(type(error), error)
        print(*traceback.format_list(own), *message, sep="", end="", file=sys.stderr)
        return f"1 {own[-1].lineno if own else getattr(error, 'lineno', None) or ''}"
    return "0"


def note_failures_of_threads(jobs_folder: str) -> None:
    """A thread that dies prints its traceback, and the block goes on."""
    show = threading.excepthook

    def note(death: threading.ExceptHookArgs) -> None:
        show(death)
        if death.exc_type is not SystemExit:
            with Path(jobs_folder, os.environ["RUNTHROUGH_JOB"] + ".background").open("a") as file:
                file.write("1\n")

    threading.excepthook = note


def main(jobs_folder: str, library: str) -> None:
    jobs = os.fdopen(os.dup(0), "rb")
    redirect(0, os.devnull, "rb")
    sys.path[0] = ""  # the current folder, as in an interactive session
    sys.argv = [""]
    run = load_runner(library)
    if "sitecustomize" not in sys.modules or str(_BESIDE) not in os.environ.get("PYTHONPATH", ""):
        runpy.run_path(str(_BESIDE / "watch.py"))["watch_sockets"]()
    note_failures_of_threads(jobs_folder)
    names: Namespace = {}
    shell_folder, shell_variables = "", dict(os.environ)
    for request in jobs:
        job, folder, variables = json.loads(request)
        # Only what the shell changed is taken over, so that what Python changed lasts too.
        if folder != shell_folder:
            os.chdir(folder)
        for name in shell_variables.keys() - variables.keys():
            os.environ.pop(name, None)
        os.environ.update(variables.items() - shell_variables.items(), RUNTHROUGH_JOB=job)
        shell_folder, shell_variables = folder, variables
        importlib.invalidate_caches()

        script = Path(jobs_folder, f"{job}.py")
        redirect(1, script.with_suffix(".out"), "ab")
        redirect(2, script.with_suffix(".err"), "ab")
        status = run_job(run, script, names)
        sys.stdout.flush()
        sys.stderr.flush()
        script.with_suffix(".status").write_text(status + "\n", "ascii")


if __name__ == "__main__":
    main(*sys.argv[1:])
