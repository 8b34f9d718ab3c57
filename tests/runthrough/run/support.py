"""Writing pages for the runner's tests, and knowing what this machine can run."""

import os
import subprocess
from pathlib import Path
from textwrap import dedent

import psutil
import pytest

from runthrough.plan.labels import ROUTE_SHELLS
from runthrough.plan.routes import Route
from runthrough.run.availability import why_cannot_run, why_missing
from runthrough.run.processes import is_alive, variable_of
from runthrough.run.sandbox.start import why_unavailable

LANGUAGES = {"linux": "bash", "windows": "bat", "powershell": "powershell"}
IMAGE = "specserve"


def lacks_only_the_image():
    inspect = ["docker", "image", "inspect", IMAGE]
    return (
        not why_missing("docker") and subprocess.run(inspect, capture_output=True).returncode != 0
    )


def needs(route):
    reason = why_cannot_run(Route(route, ROUTE_SHELLS[route], ()))
    if route == "docker" and lacks_only_the_image():
        reason = "the image is not built: make image"
    return pytest.mark.skipif(reason is not None, reason=f"{route}: {reason}")


needs_sandbox = pytest.mark.skipif(bool(why_unavailable()), reason=str(why_unavailable()))


def posix_only(what):
    return pytest.mark.skipif(os.name == "nt", reason=f"Windows has no {what}")


def on(route, *values):
    return pytest.param(route, *values, marks=needs(route))


def block(language, text, *directives):
    comments = "".join(f"<!-- runthrough: {directive} -->\n" for directive in directives)
    return f"{comments}```{language}\n{dedent(text).strip()}\n```\n\n"


def bash(text, *directives):
    return block("bash", text, *directives)


def shown(text, *directives):
    return block("text", text, *directives)


def server_file():
    source = Path(__file__).with_name("server.py").read_text()
    return block("text", source, "file server.py")


def line_of(page, text):
    return next(n for n, line in enumerate(page.splitlines(), 1) if text in line)


def processes_with(name, value):
    others = set(psutil.process_iter()) - {psutil.Process()}  # Windows shows a test's own changes
    return [p for p in others if is_alive(p) and variable_of(p, name) == value]


def assert_passed(result):
    assert result.status == "passed", (result.reason, result.failure and vars(result.failure))


def assert_failed(result, rule, *words):
    assert result.status == "failed", result
    assert result.failure.rule == rule, vars(result.failure)
    for word in words:
        assert word in result.failure.message, result.failure.message
