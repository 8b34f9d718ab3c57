"""The target answers prompts, and its states are saved as it writes: no second pass is needed."""

import random
from collections import deque
from dataclasses import dataclass

import torch
from torch import Tensor

from specserve.backends.base import Pass, Segment
from specserve.backends.reference import TorchModel
from specserve.models.tokenizer import THINK_END, THINK_START, Tokenizer
from specserve.training.prompts import PromptSource

TEMPERATURE = 0.7
LABEL_TOKENS = 32
TAG_TOKENS = 12  # This many tokens hold the tag that starts a thought, and the space after it.


@dataclass
class TextGenerator:
    target: TorchModel
    tokenizer: Tokenizer
    end_tokens: frozenset[int]
    prompts: PromptSource
    taps: tuple[int, ...]

    @torch.inference_mode()
    def generate_shard(self, rows: int, length: int, seed: int) -> dict[str, Tensor]:
        """Tensors of [rows, length, ...]; the `opening_` ones hold what all rows start with.

        Position i has its token, its states, and the target's likeliest tokens for i + 1.
        """
        rng, generator = random.Random(seed), torch.Generator().manual_seed(seed)
        prefix = self._prefix()
        cache = self.target.new_cache()
        reading = Pass(prefix, [Segment(cache, len(prefix))], self.taps)
        prefix_states = self.target.forward(reading).states
        cache = cache.fork(len(prefix), rows)

        # A row whose answer ends goes on with a new question, so that no row idles.
        queues = [deque(self._next_prompt(rng)[len(prefix) :]) for _ in range(rows)]
        recent = [deque[int](maxlen=TAG_TOKENS) for _ in range(rows)]
        columns = []
        for _ in range(length):
            tokens = [queue.popleft() for queue in queues]
            # A thought outlasts a row, so every other row skips its thoughts to reach an answer.
            for row in range(1, rows, 2):
                recent[row].append(tokens[row])
                if self.tokenizer.can_think and not queues[row]:
                    queues[row] += self._end_of_empty_thought(list(recent[row]))
            logits, states = self.target.forward(Pass(tokens, [Segment(cache, 1)], self.taps))
            log_probs = logits.log_softmax(-1)
            log_probs, ids = (x.cpu() for x in log_probs.topk(LABEL_TOKENS))
            choices = (log_probs / TEMPERATURE).softmax(-1).multinomial(1, generator=generator)
            columns.append(
                {
                    "tokens": torch.tensor(tokens),
                    "states": states.bfloat16().cpu(),
                    "label_ids": ids.int(),
                    "label_probs": log_probs.exp().half(),
                    "answering": torch.tensor([not queue for queue in queues]),
                }
            )
            for queue, token in zip(queues, ids.gather(1, choices)[:, 0].tolist(), strict=True):
                if not queue:
                    queue.append(token)
                    if token in self.end_tokens:
                        queue.extend(self._next_turn(rng, prefix))
        shard = {key: torch.stack([column[key] for column in columns], 1) for key in columns[0]}
        return shard | {
            "opening_tokens": torch.tensor(prefix),
            "opening_states": prefix_states.bfloat16().cpu(),
        }

    def _end_of_empty_thought(self, recent: list[int]) -> list[int]:
        """Returns the tokens that close a thought, if the model or its template just opened one."""
        text = self.tokenizer.decode(recent, skip_special_tokens=False)
        _, opened, after = text.rpartition(THINK_START)
        if not opened or after.strip():
            return []
        closing = f"\n\n{THINK_END}\n\n".removeprefix(after)
        return self.tokenizer.encode(closing, add_special_tokens=False)

    def _next_prompt(self, rng: random.Random) -> list[int]:
        return self._encode(self.prompts(rng))

    def _encode(self, prompt: str) -> list[int]:
        return self.tokenizer.encode_chat([{"role": "user", "content": prompt}])

    def _prefix(self) -> list[int]:
        """What the chat template puts before the first question."""
        pairs = zip(self._encode("a"), self._encode("b"), strict=False)
        return self._encode("a")[: next(i for i, (a, b) in enumerate(pairs) if a != b)]

    def _next_turn(self, rng: random.Random, prefix: list[int]) -> list[int]:
        """A question without the system turn, where the template has one."""
        ends = [i + 1 for i, token in enumerate(prefix) if token in self.end_tokens]
        return self._next_prompt(rng)[ends[-1] if ends else 0 :]
