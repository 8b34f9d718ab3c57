"""Checkpoints as GGUF files, which llama.cpp and OpenVINO both read."""

from pathlib import Path

from specserve.exporting.parts import GGUF_FILE, Part
from specserve.exporting.repository import export
from specserve.exporting.sources import fetch
from specserve.models.folder import ModelFolder

PEERS = Path(__file__).parents[2] / "build/peers"


def as_gguf(model: str, weight_format: str = "fp16") -> Path:
    folder = ModelFolder.open(fetch(model))
    folder.name = model.replace("/", "-")
    destination, _ = export(Part(folder, weight_format, as_gguf=True), None, PEERS / weight_format)
    return destination / GGUF_FILE


def as_q8(model: str) -> Path:
    return as_gguf(model, "int8")
