"""The `specserve` image, as `make image` builds it."""

from tests.installing import call
from tests.runthrough.run.support import IMAGE, needs

pytestmark = needs("docker")


def test_it_has_the_native_library_and_no_compiler():
    script = """
import importlib.util
from specserve.native import library
assert "portable" in library.instruction_sets()
print(importlib.util.find_spec("ziglang"))
"""
    run = ["docker", "run", "--rm", "--network", "none", "--entrypoint", "python"]
    assert call(*run, IMAGE, "-c", script).strip() == "None"
