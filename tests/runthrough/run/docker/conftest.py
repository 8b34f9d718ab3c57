import os
import subprocess
from contextlib import ExitStack

import pytest

from runthrough.run.docker.filter import Filter
from runthrough.run.isolation.workspace import Workspace


class Route:
    """A workspace and its filter, without a page."""

    def __init__(self, **options):
        self.workspace = Workspace(**options)
        self._stack = ExitStack()
        self._stack.callback(self.workspace.close)
        self.filter = Filter(self.workspace, lambda scope: None)
        self._stack.callback(self.filter.close)
        self.close = self._stack.close
        self.address = self.workspace.environment["DOCKER_HOST"]

    def attempt(self, script, **options):
        given = self.workspace.environment
        return subprocess.run(
            ["bash", "-ec", script],
            env=os.environ | {name: given[name] for name in given if "DOCKER" in name},
            cwd=self.workspace.folder,
            capture_output=True,
            text=True,
            timeout=120,
            **options,
        )

    def sh(self, script, **options):
        done = self.attempt(script, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()


@pytest.fixture
def start_route():
    with ExitStack() as stack:

        def start(**options):
            stack.callback((route := Route(**options)).close)
            return route

        yield start
