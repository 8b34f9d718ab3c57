"""What a measurement sends. No head was trained on the built-in prompts, and no default tuned."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from specserve.bench.prompt_files import Prompt, read_requests
from specserve.files import Json

BUILT_IN = Path(__file__).with_name("prompts.txt")
PROMPT_SETS = {
    "chat": BUILT_IN,
    "code-edits": BUILT_IN.with_name("code_edit_prompts.jsonl"),
    "french": BUILT_IN.with_name("french_prompts.txt"),
}
CHARACTERS_PER_TOKEN = 4.3
DEFAULTS = {"max_tokens": 64, "temperature": 0.0}


@dataclass(frozen=True)
class Workload:
    requests: int
    concurrency: int = 1
    max_tokens: int | None = None  # A cap, also on requests that have their own.
    input_tokens: int = 0  # Shorter prompts are padded to about this many.
    temperature: float | None = None  # In place of each request's own.
    ignore_eos: bool = False
    first: int = 0  # Where in the prompts to start.
    prompts_file: Path = BUILT_IN
    pool: Sequence[Prompt] = ()  # Prompts that are already read, in place of the file's.

    def to_send(self) -> list[Prompt]:
        pool = self.pool or read_requests(self.prompts_file)
        filler = [_text(each.body) for each in pool] if self.input_tokens else []
        prompts = []
        for at in range(self.first, self.first + self.requests):
            own = pool[at % len(pool)]
            body = self._padded(own.body, filler, random.Random(at))
            prompts.append(Prompt(DEFAULTS | body | self._overrides(body), own.place))
        return prompts

    def prompts(self) -> list[str]:
        """The text of each request's last message."""
        return [_text(each.body) for each in self.to_send()]

    def _overrides(self, body: Json) -> Json:
        cap = self.max_tokens and min(self.max_tokens, body.get("max_tokens", self.max_tokens))
        given = {"max_tokens": cap, "temperature": self.temperature}
        given["ignore_eos"] = self.ignore_eos or None
        return {field: value for field, value in given.items() if value is not None}

    def _padded(self, body: Json, filler: list[str], chance: random.Random) -> Json:
        """With real sentences, as random tokens distort acceptance; shuffled, to defeat caches."""
        *history, last = body.get("messages", [{}])
        if not isinstance(prompt := last.get("content"), str):
            return body
        room, earlier = int(self.input_tokens * CHARACTERS_PER_TOKEN) - len(prompt) - 30, ""
        room -= sum(len(str(message.get("content"))) for message in history)
        while len(earlier) < room:
            earlier += " ".join(chance.sample(filler, len(filler))) + " "
        padded = f"Earlier I asked: {earlier[:room]}...\n\nNow: {prompt}" if earlier else prompt
        return body | {"messages": [*history, last | {"content": padded}]}


def _text(body: Json) -> str:
    return str(body["messages"][-1].get("content") if "messages" in body else body["prompt"])
