"""What the runner says and does when it gets the answers that macOS gives."""

import os
from types import SimpleNamespace

import psutil
import pytest

from runthrough.plan.labels import ROUTE_SHELLS
from runthrough.plan.routes import Route
from runthrough.run import availability
from tests.runthrough.run.support import assert_failed, bash, needs

pytestmark = needs("linux")


@pytest.fixture
def not_root(monkeypatch):
    def refuse(kind):
        raise psutil.AccessDenied

    monkeypatch.setattr(psutil, "net_connections", refuse)


@pytest.fixture
def on_macos(monkeypatch):
    monkeypatch.setattr(availability, "sys", SimpleNamespace(platform="darwin"))


def test_its_own_bash_is_refused(run, on_macos, tmp_path, monkeypatch):
    (tmp_path / "bash").write_text("#!/bin/sh\necho '3.2.57(1)-release'\n")
    (tmp_path / "bash").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    result = run(bash("true"))
    assert result.status == "not-run"
    assert result.reason.endswith("is bash 3.2, and 4.4 or later is needed: brew install bash")


@pytest.mark.parametrize(("route", "advice"), [("docker", "brew install"), ("windows", "macOS")])
def test_advice_is_not_debians(on_macos, monkeypatch, route, advice):
    monkeypatch.setattr(availability, "find_program", {"bash": "/bin/bash"}.get)
    monkeypatch.setattr(availability, "version_of", lambda bash: (5, 2))
    assert advice in availability.why_cannot_run(Route(route, ROUTE_SHELLS[route], ()))


def test_a_computed_port_is_guarded_without_the_machines_listing(run, stranger, not_root):
    result = run(bash(f'curl -s "http://127.0.0.1:$((1000 + {stranger.server_port - 1000}))/"'))
    assert_failed(result, "port-in-use", f"process {os.getpid()}")
    assert not stranger.asked
