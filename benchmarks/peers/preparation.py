"""Installs the peers, and converts checkpoints to GGUF, which llama.cpp and OpenVINO both read."""

import subprocess
from functools import cache
from pathlib import Path

from specserve.exporting.parts import GGUF_FILE, Part
from specserve.exporting.repository import export
from specserve.exporting.sources import fetch
from specserve.models.folder import ModelFolder

PEERS = Path(__file__).parents[2] / "build/peers"


@cache
def installed(peer: str) -> Path:
    """Returns the peer's environment, and installs it first if it is missing."""
    script = Path(__file__).parents[2] / "scripts/install-peers.sh"
    return Path(subprocess.check_output([script, peer], text=True).strip())


def as_gguf(model: str, weight_format: str) -> Path:
    folder = ModelFolder.open(fetch(model))
    folder.name = model.replace("/", "-")
    destination, _ = export(Part(folder, weight_format, as_gguf=True), None, PEERS / weight_format)
    return destination / GGUF_FILE
