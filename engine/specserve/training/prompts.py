"""Questions for the target to answer: the user's own, or patterns filled in at random."""

import random
import re
from collections.abc import Callable
from pathlib import Path

from specserve.files import read_json, read_prompts

PromptSource = Callable[[random.Random], str]


def built_in() -> PromptSource:
    grammar = read_json(Path(__file__).with_suffix(".json"))

    def fill(choices: list[str], rng: random.Random) -> str:
        slots, pattern = grammar["slots"], rng.choice(choices)
        return re.sub(r"\{(\w+)\}", lambda slot: fill(slots[slot[1]], rng), pattern)

    return lambda rng: fill(grammar["patterns"], rng)


def from_file(path: Path) -> PromptSource:
    prompts = read_prompts(path)
    return lambda rng: rng.choice(prompts)
