"""What a model's folder says about it, without loading any weights."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from specserve.errors import SpecserveError
from specserve.files import Json, read_optional_json
from specserve.models.architectures import section
from specserve.models.checkpoint import Checkpoint
from specserve.models.config import DecoderConfig
from specserve.models.config_formats import AUTO, read_config
from specserve.models.tokenizer import Tokenizer

MANIFEST_FILE = "specserve.json"
MANIFEST_VERSION = 1
GENERATION_FILE = "generation_config.json"


def read_manifest(folder: Path) -> Json:
    """What export recorded; empty for a folder that it did not make."""
    manifest = read_optional_json(folder / MANIFEST_FILE)
    if manifest.get("format_version", MANIFEST_VERSION) != MANIFEST_VERSION:
        raise SpecserveError(f"{folder} was exported by a newer specserve; upgrade to read it")
    return manifest


@dataclass
class ModelFolder:
    path: Path
    raw_config: Json
    name: str
    config_format: str
    requested_format: str

    @classmethod
    def open(cls, path: Path, config_format: str = AUTO, first: str = "hf") -> "ModelFolder":
        if not path.is_dir():
            raise SpecserveError(f"the model folder {path.absolute()} {_why_missing(path)}")
        used, raw = read_config(path, config_format, first)
        name = read_manifest(path).get("source_model", str(path))
        return cls(path, raw, name, used, config_format)

    def open_draft(self, path: Path, config_format: str | None = None) -> "ModelFolder":
        """A draft is read in its target's format, unless it is given one of its own."""
        if not path.is_dir():
            raise SpecserveError(f"the draft folder {path.absolute()} {_why_missing(path)}")
        if path.samefile(self.path):
            return self
        return ModelFolder.open(path, config_format or self.requested_format, self.config_format)

    @cached_property
    def config(self) -> DecoderConfig:
        return DecoderConfig.parse(self.raw_config, self.path)

    @cached_property
    def checkpoint(self) -> Checkpoint:
        return Checkpoint.in_folder(self.path)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self.path)

    @cached_property
    def generation_config(self) -> Json:
        return read_optional_json(self.path / GENERATION_FILE)

    @property
    def vocab_size(self) -> int:
        """Without the rows that only pad the embedding: no text stands for those."""
        return min(self.config.vocab_size, self.tokenizer.size)

    @property
    def end_tokens(self) -> frozenset[int]:
        found = [self.tokenizer.end_token]
        text_config = section(self.raw_config, "text_config", self.path)
        for config in (self.generation_config, self.raw_config, text_config):
            value = config.get("eos_token_id")
            found += value if isinstance(value, list) else [value]
        if wrong := [token for token in found if not isinstance(token, int | None)]:
            raise SpecserveError(f"{self.path}: eos_token_id must hold token ids, not {wrong[0]!r}")
        return frozenset(token for token in found if token is not None)


def _why_missing(path: Path) -> str:
    if path.exists():
        return "is a file"
    parent = next(each for each in path.absolute().parents if each.exists())
    inside = sorted(each.name for each in parent.glob("[!.]*") if each.is_dir())
    return f"does not exist; {parent} has " + (", ".join(inside[:8]) or "no folders")
