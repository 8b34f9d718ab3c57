"""A model or a draft that is being exported, and the files that it consists of."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from specserve.exporting.conversion import converted, converted_to_gguf, source_identity
from specserve.files import fingerprint
from specserve.models.checkpoint import WEIGHTS_FILE
from specserve.models.folder import GENERATION_FILE, ModelFolder
from specserve.models.tokenizer import TOKENIZER_FILES

CONFIG_FILE = "config.json"
GGUF_FILE = "model.gguf"
COPIED_FILES = (*TOKENIZER_FILES, GENERATION_FILE)


@dataclass
class Part:
    folder: ModelFolder
    weight_format: str
    as_gguf: bool = False
    commit: str | None = None  # On the Hub, if a revision was asked for.

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def weights_name(self) -> str:
        return GGUF_FILE if self.as_gguf else WEIGHTS_FILE

    @property
    def fingerprint(self) -> str:
        """Changes whenever its weights, config or tokenizer do."""
        return fingerprint(source_identity(self.folder))

    def weights(self) -> Path:
        if self.as_gguf:
            return converted_to_gguf(self.folder, self.weight_format)
        return converted(self.folder.checkpoint, self.weight_format, self.name)

    @cached_property
    def text_files(self) -> dict[str, bytes]:
        """The content of each file other than the weights, by name."""
        config = json.dumps(self.folder.raw_config, indent=2) + "\n"
        files = {name: self.folder.path / name for name in COPIED_FILES}
        copied = {name: file.read_bytes() for name, file in files.items() if file.exists()}
        return {CONFIG_FILE: config.encode()} | copied
