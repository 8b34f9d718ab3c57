"""Drafting with a network: catch up with the text, grow a tree of guesses, forget the guesses.

The draft's cache only ever keeps rows made from settled tokens and the target's real states.
So it cannot go stale, whatever happened in between: it can only be behind.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import torch
from torch import Tensor

from specserve.backends.base import Model, Outputs, Pass, Segment
from specserve.drafters.base import Context, Draft, Target
from specserve.drafters.plan import Plan
from specserve.drafters.tree import GrowingTree
from specserve.drafters.window import window_start
from specserve.models.cache import KVCache
from specserve.models.network import Network
from specserve.sampling.penalties import apply_penalties, has_penalties
from specserve.sampling.sampler import Draw

CATCH_UP_TOKENS = 256  # In one pass
# A longer backlog is first read with no outputs. The last layer then computes only its keys and
# values, and a head has no other layer.
FEW_TOKENS = 16


@dataclass
class Job:
    context: Context
    cache: KVCache
    tree: GrowingTree
    settled: int  # The rows that the text so far makes, from the window's start on.

    @property
    def behind(self) -> int:
        return self.settled - self.cache.length


class LearnedDrafter:
    def __init__(
        self,
        method: str,
        network: Network,
        target: Target,
        default_plan: Plan,
        taps: tuple[int, ...] = (),
        token_ids: Tensor | None = None,
    ) -> None:
        """`token_ids` gives the target's id for each of the model's logits, in rising order."""
        self.method = method
        self.default_plan = default_plan
        self.taps = taps
        self._model = target.backend.load(network)
        self.model: Model | None = self._model
        self._sampler = target.sampler
        ids = torch.arange(network.output.rows) if token_ids is None else token_ids
        self._token_ids = ids[ids < target.folder.vocab_size].to(target.backend.device)
        # A head pairs each state with the token after it, and so has no row for the first token.
        self._shift = 1 if taps else 0

    def propose(self, contexts: Sequence[Context], plans: Sequence[Plan]) -> list[Draft]:
        jobs = list(map(self._job, contexts, plans))
        self._grow(jobs)
        for job in jobs:
            job.cache.roll_back(job.settled)
        return [job.tree.draft() for job in jobs]

    def _job(self, context: Context, plan: Plan) -> Job:
        cache, end = context.cache, len(context.tokens) - self._shift
        assert cache.draft
        read_to = cache.draft_start + cache.draft.length
        room = max(self._model.config.context - plan.depth, 2)
        start = window_start(cache.draft_start, read_to, end, context.written, room)
        if start != cache.draft_start:
            cache.draft.roll_back(0)
            cache.draft_start = start
        return Job(context, cache.draft, GrowingTree(plan), end - start)

    def _grow(self, jobs: list[Job]) -> None:
        """Each level of the trees takes one pass."""
        logits, states = self._catch_up(jobs, outputs=1)
        while parents := self._add_level(jobs, logits):
            jobs = [job for job in jobs if job.tree.frontier]
            tokens = [node.token for job in jobs for node in job.tree.frontier]
            given = states[parents] if self.taps else None
            work = Pass(tokens, list(map(_frontier, jobs)), states=given)
            logits, states = self._model.forward(work)

    def _catch_up(self, jobs: list[Job], outputs: int) -> Outputs:
        """With `outputs` of 1, returns the logits and the state at each job's last settled row."""
        for job in jobs:
            while job.behind > FEW_TOKENS:
                self._read([job], [min(job.behind - 1, CATCH_UP_TOKENS)], outputs=0)
        counts = [job.behind for job in jobs]
        logits, states = self._read(jobs, counts, outputs)
        return Outputs(logits, states[[end - 1 for end in accumulate(counts)]])

    def _read(self, jobs: list[Job], counts: list[int], outputs: int) -> Outputs:
        tokens: list[int] = []
        rows: list[Tensor] = []
        for job, count in zip(jobs, counts, strict=True):
            start = job.context.cache.draft_start + job.cache.length
            tokens += job.context.tokens[start + self._shift : start + self._shift + count]
            rows += job.context.cache.states[start : start + count]
        segments = [Segment(job.cache, n, outputs) for job, n in zip(jobs, counts, strict=True)]
        states = torch.stack(rows) if rows else None
        work = Pass(self._known(tokens), segments, states=states, from_target=bool(self.taps))
        return self._model.forward(work)

    def _known(self, tokens: list[int]) -> list[int]:
        """A draft may lack the target's last tokens. Reading another one costs only accuracy."""
        last = self._model.network.embedding.rows - 1
        return [min(token, last) for token in tokens]

    def _add_level(self, jobs: list[Job], logits: Tensor) -> list[int]:
        """Takes a row for each frontier node, job after job. Returns each new one's parent row."""
        draws = [job.context.draw(job.tree.depth) for job in jobs for _ in job.tree.frontier]
        branching = max(job.tree.plan.branching for job in jobs)
        logits = self._masked(self._penalised(logits, jobs, draws), jobs)
        guesses, confidences = self._guess(logits, draws, branching)
        parents, start = [], 0
        for job in jobs:
            rows = slice(start, start + len(job.tree.frontier))
            parents += [start + at for at in job.tree.grow(guesses[rows], confidences[rows])]
            start = rows.stop
        return parents

    def _penalised(self, logits: Tensor, jobs: list[Job], draws: list[Draw]) -> Tensor:
        """As the target's will be, if the guesses that lead to each row are accepted."""
        if not any(has_penalties(draw.sampling) for draw in draws):
            return logits
        ids = self._token_ids
        texts = (job.context.tokens + node.path for job in jobs for node in job.tree.frontier)
        rows = zip(logits[:, : len(ids)], texts, draws, strict=True)
        return torch.stack([apply_penalties(row, text, draw, ids) for row, text, draw in rows])

    def _masked(self, logits: Tensor, jobs: list[Job]) -> Tensor:
        """No guess is spent on a token that a reply's grammar forbids."""
        if all(job.context.forbidden_after([]) is None for job in jobs):
            return logits
        ids = self._token_ids
        masks = (job.context.forbidden_after(n.path) for job in jobs for n in job.tree.frontier)
        for row, forbidden in zip(logits[:, : len(ids)], masks, strict=True):
            if forbidden is not None:  # Finite, since a head may have none of the allowed tokens.
                row.masked_fill_(forbidden.to(ids.device)[ids], -1e4)
        return logits

    def _guess(
        self, logits: Tensor, draws: list[Draw], count: int
    ) -> tuple[list[list[int]], list[list[float]]]:
        """The best tokens under the very noise that the target will sample with."""
        scores = self._sampler.scores(logits[:, : len(self._token_ids)], draws, self._token_ids)
        best = scores.softmax(-1).topk(min(count, len(self._token_ids)))
        return self._token_ids[best.indices].tolist(), best.values.tolist()


def _frontier(job: Job) -> Segment:
    count = len(job.tree.frontier)
    return Segment(job.cache, count, count, job.tree.expanded_draft().parents)
