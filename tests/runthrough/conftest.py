import os

import pytest

from runthrough.pages import Shell
from runthrough.run import availability


@pytest.fixture(autouse=os.name == "nt")
def skip_pages_in_bash(monkeypatch):
    """Only the runner sees which shell a test's page needs."""
    why_no_shell = availability.why_no_shell

    def skip_bash(route):
        if Shell.BASH in route.shells:
            pytest.skip("its page is in bash, and Windows has no linux route")
        return why_no_shell(route)

    monkeypatch.setattr(availability, "why_no_shell", skip_bash)
