"""A model's config, tokenizer and tensor names, wherever its files are. Weights are never read."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

Json = dict[str, Any]

INDEXES = ("model.safetensors.index.json", "pytorch_model.bin.index.json")
MAX_BYTES = 100_000_000  # The safetensors format allows no longer header.
# Multimodal models, and heads in the speculators format, nest their decoder's config.
_NESTED = ("text_config", "llm_config", "language_config", "transformer_layer_config")
# The usual name of each size, by its name in Mistral's params.json.
_SIZES = {
    "dim": "hidden_size",
    "n_layers": "num_hidden_layers",
    "n_heads": "num_attention_heads",
    "n_kv_heads": "num_key_value_heads",
    "vocab_size": "vocab_size",
}


class NotAsked(Exception):
    """Something could not be read, for the reason given. This says nothing against the page."""

    def __init__(self, reason: str, model: str = "") -> None:
        super().__init__(reason)
        self.model = model


class Missing(Exception):
    """The hub says that it has no such model or, with `is_revision`, no such revision of it."""

    def __init__(self, message: str, is_revision: bool = False) -> None:
        super().__init__(message)
        self.is_revision = is_revision


class ModelFiles(ABC):
    """The files of one revision of a model. Any method that reads one may raise NotAsked."""

    def __init__(self, name: str, files: list[str]) -> None:
        self.name, self.files = name, files

    @abstractmethod
    def read(self, file: str) -> bytes:
        """Returns the whole of a small file."""

    @abstractmethod
    def read_header(self, file: str) -> bytes:
        """Returns the JSON at the start of a safetensors file."""

    def json(self, file: str) -> Json:
        """Returns a file's object, which is empty if the model has no such file."""
        return self._parse(file, self.read(file)) if file in self.files else {}

    def config(self) -> Json:
        return self.json("config.json")

    def decoder_config(self) -> Json:
        """Returns the config, with the keys of a nested text decoder on top."""
        if config := self.config():
            return with_decoder_on_top(config)
        return {_SIZES.get(key, key): value for key, value in self.json("params.json").items()}

    def vocabulary(self) -> dict[str, int]:
        """Returns each token's id, without the added tokens. It is empty if it is unknown."""
        model = self.json("tokenizer.json").get("model")
        tokens = model.get("vocab") if isinstance(model, dict) else self.json("vocab.json")
        return tokens if isinstance(tokens, dict) else {}

    def shapes(self, file: str) -> dict[str, list[int]]:
        """Returns the shape of each tensor in a safetensors file."""
        header = self._parse(file, self.read_header(file))
        entries = ((name, each) for name, each in header.items() if isinstance(each, dict))
        return {name: each["shape"] for name, each in entries if type(each.get("shape")) is list}

    def tensors(self) -> dict[str, str]:
        """Returns the file of each tensor. It is empty if some are in a format with no header."""
        index = self.json(next((file for file in INDEXES if file in self.files), ""))
        listed = index["weight_map"] if isinstance(index.get("weight_map"), dict) else {}
        listed = {name: str(file) for name, file in listed.items()}
        indexed = set(listed.values())
        # An MTP layer is often published as a file beside the indexed ones.
        others = [
            file
            for file in self.files
            if file.endswith(".safetensors") and "/" not in file and file not in indexed
        ]
        if len(others) > 8:  # They are a second set of shards, and each would take a request.
            return {}
        return {name: file for file in others for name in self.shapes(file)} | listed

    def _parse(self, file: str, data: bytes) -> Json:
        try:
            value = json.loads(data)
        except (ValueError, RecursionError):
            value = None
        if not isinstance(value, dict):
            raise NotAsked(f"its `{file}` holds no JSON object", self.name)
        return value


class ModelHub(Protocol):
    def model(self, name: str, revision: str | None = None) -> ModelFiles:
        """Raises Missing if the hub denies that the model exists, and NotAsked if it won't say."""


class ModelFolder(ModelFiles):
    """This model is on this machine, as a head that comes with a program is."""

    def __init__(self, name: str, folder: Path) -> None:
        super().__init__(name, sorted(file.name for file in folder.iterdir() if file.is_file()))
        self.folder = folder

    def read(self, file: str) -> bytes:
        return (self.folder / file).read_bytes()

    def read_header(self, file: str) -> bytes:
        def part(start: int, length: int) -> bytes:
            with (self.folder / file).open("rb") as stream:
                stream.seek(start)
                return stream.read(length)

        return safetensors_header(file, part)


def with_decoder_on_top(config: Json) -> Json:
    """A size that a nested decoder leaves out has a default, and is not the outer model's."""
    for key in _NESTED:
        if isinstance(config.get(key), dict):
            outer = {name: value for name, value in config.items() if name not in _SIZES.values()}
            return {**outer, **config[key]}
    return config


def safetensors_header(file: str, part: Callable[[int, int], bytes]) -> bytes:
    """Reads a header with `part(start, length)`. The first eight bytes give its length."""
    length = int.from_bytes(part(0, 8), "little")
    if not 0 < length <= MAX_BYTES:
        raise NotAsked(f"its `{file}` is not a safetensors file")
    return part(8, length)


def number(config: Json, *keys: str) -> int | None:
    """Returns the first of these keys' values that is a positive integer."""
    values = map(config.get, keys)
    return next((value for value in values if type(value) is int and value > 0), None)
