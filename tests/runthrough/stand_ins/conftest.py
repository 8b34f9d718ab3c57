from contextlib import ExitStack

import pytest

from runthrough.asking.hub import Hub
from runthrough.asking.stand_ins.server import StandInHub
from runthrough.asking.stand_ins.supply import Supply
from tests.runthrough.asking.hubs import serving
from tests.runthrough.run.conftest import home, port, run, write  # noqa: F401


@pytest.fixture
def upstream(home, monkeypatch):  # noqa: F811
    """The hub that the user's environment names. A test puts its models on it."""
    with serving({}) as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        for name in ("HF_TOKEN", "HF_HUB_OFFLINE"):
            monkeypatch.delenv(name, raising=False)
        yield hub


@pytest.fixture
def hub(upstream):
    with ExitStack() as stack:
        yield StandInHub(Supply(Hub()), stack)


@pytest.fixture
def download(upstream, hub, tmp_path):
    """Publishes a model, and fetches its stand-in with the hub's own client."""

    def publish_and_download(name, files):
        from huggingface_hub import snapshot_download

        upstream.models[name] = files
        folder = tmp_path / "models" / name
        snapshot_download(name, local_dir=folder, endpoint=hub.url(), cache_dir=tmp_path / "cache")
        return folder

    return publish_and_download
