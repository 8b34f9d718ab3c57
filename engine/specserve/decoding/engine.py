"""The decoding loop. One pass of the target serves every prompt chunk and every draft."""

import functools
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import fmean
from time import perf_counter

import torch
from torch import Tensor

from specserve.backends.base import Pass, Segment
from specserve.decoding.acceptance import Verification, accept
from specserve.decoding.cost_learning import CostLearner, TimedStep
from specserve.decoding.costs import Costs
from specserve.decoding.generation import Generation
from specserve.decoding.scheduler import Scheduler
from specserve.decoding.settings import Limits
from specserve.drafters.base import Draft, Drafter, Target
from specserve.drafters.plan import CHAINED_LOOKUP, DEFAULT_LOOKUP, MAX_DRAFT_SLOTS, Plan
from specserve.drafters.prediction import look_up_prediction
from specserve.errors import SpecserveError
from specserve.models.cache import BLOCK_SLOTS, SequenceCache

Pricing = Callable[[Plan], Plan]  # `Costs.price`, for one step's batch.


@dataclass
class Totals:
    prompt_tokens: int = 0
    reused_tokens: int = 0
    generated_tokens: int = 0
    steps: int = 0  # For each request, those after its first token.
    drafts: int = 0
    drafted_tokens: int = 0
    draft_seconds: float = 0.0
    accepted_at: Counter[int] = field(default_factory=Counter)
    drafted_by: Counter[str] = field(default_factory=Counter)
    accepted_by: Counter[str] = field(default_factory=Counter)


class Engine:
    def __init__(
        self, target: Target, drafter: Drafter | None, limits: Limits, learn_costs: bool = False
    ) -> None:
        self.target = target
        self.drafter = drafter
        self.limits = limits
        self.totals = Totals()
        self.costs = self.estimated_costs = Costs.estimate(target.model)
        self._learner = CostLearner(self.costs) if learn_costs else None
        self.method = drafter.method if drafter else "none"
        self._taps = drafter.taps if drafter else ()
        self._draft_model = drafter.model if drafter else None
        self._vocab_size = target.folder.vocab_size
        budget = limits.cache_bytes // self._slot_bytes() // BLOCK_SLOTS * BLOCK_SLOTS
        self.scheduler = Scheduler(limits, budget, self._new_cache)
        self.context = min(target.model.config.context, budget - MAX_DRAFT_SLOTS)
        if self.context < 1:
            least = (MAX_DRAFT_SLOTS + BLOCK_SLOTS) * self._slot_bytes() / 1e9
            raise SpecserveError(f"--cache_size is too small: this model needs {least:.2g} GB")

    @torch.inference_mode()
    def step(self) -> None:
        work = self.scheduler.schedule()
        writing = [each for each in work if each.unread == 1 and each.written]
        context = fmean(len(each.tokens) for each in writing) if writing else 0.0
        started, passes_before = perf_counter(), self._draft_passes()
        # A request that is reading its prompt takes spare compute too, so it counts in the batch.
        price = functools.cache(lambda plan: self.costs.price(plan, len(work), context))
        drafts = self._draft(writing, price)
        drafted = perf_counter()
        verifications, states = self._verify(work, drafts)
        lengths = [verification.generation.written for verification in verifications]
        accept(verifications, self.target.sampler)
        step = TimedStep(
            tokens=len(writing) + sum(len(draft.tokens) for draft in drafts.values()),
            batch_size=len(writing),
            context=context,
            target_seconds=perf_counter() - drafted,  # A GPU has finished only by now.
            draft_passes=self._draft_passes() - passes_before,
            draft_seconds=drafted - started,
        )
        self.totals.draft_seconds += step.draft_seconds
        if self._learner:
            self.costs = self._learner.observe(step if len(writing) == len(work) else None)
        for verification, length in zip(verifications, lengths, strict=True):
            self._count(verification, length)
            self._commit(verification, states[verification.generation])

    def _draft(self, generations: list[Generation], price: Pricing) -> dict[Generation, Draft]:
        """A request's prediction is tried first, and the drafter gets the other requests."""
        drafts, plans = {}, {}
        for each in generations:
            if (predicted := self._predict(each, price)).tokens:
                drafts[each] = predicted
            elif (plan := self._plan(each, each.request.plan, price)).drafts:
                plans[each] = plan
        if self.drafter and plans:
            drafts |= zip(plans, self.drafter.propose(list(plans), [*plans.values()]), strict=True)
        return {each: draft for each, draft in drafts.items() if draft.tokens}

    def _predict(self, generation: Generation, price: Pricing) -> Draft:
        request = generation.request
        if not request.prediction:
            return Draft()
        plan = self._plan(generation, request.prediction_plan, price)
        shortest, _ = CHAINED_LOOKUP if self._draft_model else DEFAULT_LOOKUP
        return look_up_prediction(generation, request.prediction, plan, shortest)

    def _plan(self, generation: Generation, asked: Plan, price: Pricing) -> Plan:
        plan = asked.within(generation.remaining)
        if not plan.adaptive or not plan.depth:
            return plan
        plan = price(plan)
        return plan.rested() if generation.backoff.resting else plan

    def _verify(
        self, work: dict[Generation, int], drafts: dict[Generation, Draft]
    ) -> tuple[list[Verification], dict[Generation, Tensor]]:
        """Returns one for each text that is now read to its end, and its guesses' states."""
        tokens: list[int] = []
        segments = []
        ready: dict[Generation, Draft] = {}
        for generation, count in work.items():
            cache, draft = generation.cache.target, drafts.get(generation, Draft())
            tokens += generation.tokens[cache.length : cache.length + count] + draft.tokens
            outputs = 1 + len(draft.tokens) if count == generation.unread else 0
            segments.append(Segment(cache, count + len(draft.tokens), outputs, draft.parents))
            if outputs:
                ready[generation] = draft
        logits, tapped = self.target.model.forward(Pass(tokens, segments, self._taps))

        guessed = {}
        parts = tapped.split_with_sizes([segment.count for segment in segments])
        for (generation, count), states in zip(work.items(), parts, strict=True):
            self._keep_states(generation, states[:count])
            guessed[generation] = states[count:]
        sizes = [1 + len(draft.tokens) for draft in ready.values()]
        split = logits[:, : self._vocab_size].split_with_sizes(sizes)
        return list(map(Verification, ready, ready.values(), split)), guessed

    def _commit(self, verification: Verification, guessed_states: Tensor) -> None:
        generation, cache = verification.generation, verification.generation.cache.target
        settled = cache.length - len(verification.draft.tokens)
        cache.roll_back(settled, keep=[settled + node for node in verification.accepted])
        if verification.accepted:
            self._keep_states(generation, guessed_states[verification.accepted])
        if generation.finish_reason:
            self.scheduler.remove(generation)
        generation.publish()

    def _count(self, verification: Verification, written_before: int) -> None:
        generation, totals = verification.generation, self.totals
        draft, accepted = verification.draft, verification.accepted
        generation.note_step(draft.tokens, accepted, written_before, draft.source)
        if written_before:
            totals.steps += 1
        else:
            totals.prompt_tokens += len(generation.request.prompt)
            totals.reused_tokens += generation.reused
        totals.generated_tokens += generation.written - written_before
        if draft.tokens:
            source = draft.source or self.method
            totals.drafts += 1
            totals.drafted_tokens += len(draft.tokens)
            totals.drafted_by[source] += len(draft.tokens)
            totals.accepted_by[source] += len(accepted)
            totals.accepted_at.update(range(len(accepted)))

    def _draft_passes(self) -> int:
        return self._draft_model.passes if self._draft_model else 0

    def _keep_states(self, generation: Generation, states: Tensor) -> None:
        if self._taps:  # A copy, or each row would keep the whole batch's states alive.
            generation.cache.states += states.clone().unbind()

    def _new_cache(self) -> SequenceCache:
        draft = self._draft_model
        return SequenceCache(self.target.model.new_cache(), draft.new_cache() if draft else None)

    def _slot_bytes(self) -> int:
        cache = self._new_cache()
        states = len(self._taps) * self.target.model.config.hidden_size * torch.float32.itemsize
        return cache.target.slot_bytes + states + (cache.draft.slot_bytes if cache.draft else 0)
