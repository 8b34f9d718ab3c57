"""Runs a program once for each line of standard input, until its parser has judged the words there.

The program's modules stay imported from one line to the next.
"""

from __future__ import annotations

import gc
import json
import os
import runpy
import sys
from importlib.metadata import EntryPoint
from pathlib import Path

from . import argparse_hooks, click_hooks, file_hooks, variable_hooks, work_guard
from .attempt import Attempt, Stop


def start(kind: str, target: str) -> None:
    if kind == "entry":
        sys.exit(EntryPoint("", target, "").load()())
    elif kind == "module":
        runpy.run_module(target, run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(target, run_name="__main__")


def main(place: str, kind: str, target: str, name: str, folder: str) -> None:
    """`place` is `sandbox` or `host`. The rest are the fields of a `Program`."""
    questions = os.fdopen(os.dup(0), encoding="ascii")
    answers = os.fdopen(os.dup(1), "w", encoding="ascii", buffering=1)
    for descriptor in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    del sys.path[0]  # It led to this package.
    attempt, start_folder, own = Attempt(answers), Path.cwd(), set(os.environ)
    gc.set_threshold(100_000)  # A large import makes many objects, and frees few.
    argparse_hooks.install(attempt)
    click_hooks.install(attempt)
    file_hooks.install(attempt)
    variable_hooks.install(attempt)
    work_guard.install(attempt, is_sandboxed=place == "sandbox")
    sys.path[:0] = [folder] if folder else []
    for question in map(json.loads, questions):
        attempt.begin(question["words"], question["variables"])
        sys.argv[:] = [name, *question["words"]]
        # The page must not lead the program back to the user's files.
        variables = {name: text for name, text in question["variables"].items() if name not in own}
        os.environ.update(variables)
        os.chdir(start_folder)
        try:
            start(kind, target)
        except Stop:
            pass
        except BaseException as error:
            attempt.end(error)
        attempt.end(None)
        for variable in variables:
            os.environ.pop(variable, None)
    os._exit(0)  # This skips the program's threads and exit handlers.
