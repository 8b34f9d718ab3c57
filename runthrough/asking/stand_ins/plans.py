"""What a stand-in's weights will be, and the cache in which they are written once."""

import hashlib
import math
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from runthrough.asking.stand_ins import WIDTHS, wiring
from runthrough.asking.stand_ins.shrinking import Shrunk, shrink
from runthrough.asking.stand_ins.wiring import Array, Wiring
from runthrough.models.drafts import has_dflash_tensors
from runthrough.models.files import Json, NotAsked, number
from runthrough.run.isolation.workspace import user_cache

MAX_BYTES = 100_000_000


@dataclass(frozen=True, slots=True)
class Plan:
    shrunk: Shrunk
    wiring: Wiring

    def tensor(self, name: str) -> Array:
        return self.wiring.tensor(name, self.shrunk.shapes[name])

    def cached(self, key: str, write: Callable[[Path], None]) -> Path:
        """Returns the file that `write` makes. `key` names the real file that it stands in for."""
        recipe = Path(wiring.__file__).read_bytes() + repr((key, self)).encode()
        folder = user_cache() / "runthrough" / "stand-ins"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # The real model may be private.
        path = folder / hashlib.sha256(recipe).hexdigest()
        with FileLock(folder / "lock"), tempfile.TemporaryDirectory(dir=folder) as scratch:
            if not path.exists():
                write(draft := Path(scratch, "weights"))
                draft.replace(path)
        return path


def make_plan(
    config: Json,
    shapes: Mapping[str, tuple[int, ...]],
    sentence: tuple[int, ...],
    other_bytes: int,
    widths: tuple[int, ...] = WIDTHS,
) -> Plan:
    """Takes the greatest width at which the weights and the other files fit the limit."""
    for width in widths:
        shrunk = shrink(config, shapes, width)
        if 2 * sum(map(math.prod, shrunk.shapes.values())) + other_bytes < MAX_BYTES:
            vocab_size = config["vocab_size"]
            draft_vocab_size = number(config, "draft_vocab_size") or vocab_size
            tokens = tuple(token for token in sentence if token < vocab_size)
            drafts_blocks = has_dflash_tensors(shapes)
            return Plan(shrunk, Wiring(tokens, width, vocab_size, draft_vocab_size, drafts_blocks))
    raise NotAsked(f"it does not shrink to {MAX_BYTES // 10**6} MB")
