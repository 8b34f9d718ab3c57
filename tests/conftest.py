import os

from runthrough.run.isolation.variables import ON_HOST_VARIABLE
from runthrough.run.sandbox.start import why_unavailable


def pytest_configure():
    """The pages and the tests are this project's own, so they can do without the sandbox."""
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):  # they need the programs installed in .venv
        os.environ.pop(name, None)
    os.environ.pop("GITHUB_STEP_SUMMARY", None)  # The tests' findings do not belong in CI's own.
    if why_unavailable():
        os.environ[ON_HOST_VARIABLE] = "true"
