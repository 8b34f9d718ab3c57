"""The `specserve` image, as `make image` builds it."""

import json
import os

from tests.installing import ROOT, call
from tests.runthrough.running.support import IMAGE, needs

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


def test_a_client_with_a_proxy_setting_reuses_the_layers(tmp_path):
    """The install page builds it with such a client, and would otherwise take minutes."""
    config = {"proxies": {"default": {"noProxy": "example.invalid"}}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    daemon = call("docker", "context", "inspect", "--format", "{{.Endpoints.docker.Host}}").strip()
    tag, ids = f"{IMAGE}:test-{os.getpid()}", []
    for client in ({}, {"DOCKER_CONFIG": str(tmp_path), "DOCKER_HOST": daemon}):
        call(ROOT / "scripts/build-image.sh", env=os.environ | client | {"IMAGE": tag})
        ids.append(call("docker", "image", "inspect", "--format", "{{.Id}}", tag))
    call("docker", "rmi", "--no-prune", tag)
    assert ids[0] == ids[1]
