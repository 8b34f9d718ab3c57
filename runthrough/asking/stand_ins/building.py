"""Puts together the stand-in for one model of the hub: its small files, and shrunken weights."""

import hashlib
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from runthrough.asking.hub import HubModel
from runthrough.asking.stand_ins.checkpoints import shards_of, shrink_checkpoint
from runthrough.asking.stand_ins.gguf_files import shrink_gguf, variants_of
from runthrough.asking.stand_ins.wiring import Wiring
from runthrough.models.files import NotAsked

_SMALL_FILE = re.compile(r"(?:.*/)?(?:[A-Z_]+|.*\.(?:json|txt|md|jinja|py|ya?ml|model|tiktoken))")
# These would lead a program to the real sizes, or to weights that are left out.
_DESCRIBES_WEIGHTS = re.compile(r"params\.json|.*quant.*\.json|.*\.index\.json")


@dataclass(frozen=True, slots=True)
class File:
    content: bytes | Path
    size: int
    sha256: str

    @classmethod
    def of(cls, content: bytes | Path) -> "File":
        data = content.read_bytes() if isinstance(content, Path) else content
        return cls(content, len(data), hashlib.sha256(data).hexdigest())


@dataclass(frozen=True, slots=True)
class StandIn:
    real: HubModel
    files: dict[str, File]
    why_absent: dict[str, str]  # It explains each real file that is not among `files`.
    wiring: Wiring | None  # It is None if the model has only GGUF files.

    @property
    def commit(self) -> str:
        """It differs from the real one, so that no cache can take one model for the other."""
        hashes = [self.real.commit, *(file.sha256 for file in self.files.values())]
        return hashlib.sha256("".join(hashes).encode()).hexdigest()[:40]


def build(model: HubModel, target: Wiring | None = None) -> StandIn:
    """A head needs its `target`. Raises NotAsked, with the reason, if the model is out of reach."""
    listed = [file for file in model.files if not _DESCRIBES_WEIGHTS.fullmatch(file)]
    why_absent = dict.fromkeys(listed, "no stand-in can be made of such a file")
    wanted = list(filter(_SMALL_FILE.fullmatch, listed))
    with ThreadPoolExecutor(8) as pool:
        read = dict(zip(wanted, pool.map(partial(_read, model), wanted), strict=True))
    why_absent |= {file: str(each) for file, each in read.items() if isinstance(each, NotAsked)}
    small = {file: each for file, each in read.items() if isinstance(each, bytes)}

    weights: dict[str, bytes | Path] = {}
    wiring, reason = None, "it has no weights in safetensors, PyTorch or GGUF format"
    if shards_of(model):
        weights, wiring = shrink_checkpoint(model, sum(map(len, small.values())), target)
    for variants in variants_of(model):
        try:
            weights |= dict.fromkeys(variants, shrink_gguf(model, variants))
        except NotAsked as error:  # It may be a vision encoder, beside the model itself.
            why_absent |= dict.fromkeys(variants, reason := str(error))
    if not weights:
        raise NotAsked(reason)
    contents = small | weights
    made = {content: File.of(content) for content in set(contents.values())}
    files = {name: made[content] for name, content in contents.items()}
    return StandIn(model, files, why_absent, wiring)


def _read(model: HubModel, file: str) -> bytes | NotAsked:
    """A mirror may list files that it lacks, and that no program needs."""
    try:
        return model.read(file)
    except NotAsked as error:
        return error
