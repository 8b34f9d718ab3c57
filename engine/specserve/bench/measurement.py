"""Sends a workload, and sums up how the server did."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from pydantic import BaseModel

from specserve.bench.client import Client, Timing
from specserve.bench.prompt_files import Prompt
from specserve.bench.workload import BUILT_IN, Workload
from specserve.errors import SpecserveError
from specserve.files import Json

COUNTER = "vllm:spec_decode_num_{}_total"
BY_SOURCE = "specserve:accepted_tokens_total "
GENERATED = "vllm:generation_tokens_total"
SURPLUS_SHARE = 0.05  # A server may write a few tokens past a stop string, or count them late.


class Spread(BaseModel):
    mean: float
    p50: float
    p90: float
    p99: float

    @classmethod
    def of(cls, seconds: Sequence[float]) -> "Spread":
        p50, p90, p99 = np.percentile(seconds, [50, 90, 99]) * 1000
        return cls(mean=float(np.mean(seconds)) * 1000, p50=p50, p90=p90, p99=p99)


class Acceptance(BaseModel):
    drafts: int
    drafted: int
    accepted: int
    by_position: list[float]  # The share of drafts that were accepted at least that deep.
    tokens_per_step: float
    accepted_by_source: dict[str, int] = {}


class Measurement(BaseModel):
    concurrency: int
    requests: int
    seconds: float
    prompt_tokens: int
    output_tokens: int
    tokens_per_second: float
    first_token_ms: Spread
    per_token_ms: Spread | None  # None if no reply had a second token.
    acceptance: Acceptance | None
    other_tokens: int = 0  # Written for other clients meanwhile, which makes acceptance unknown.


def measure(
    client: Client, model: str, workload: Workload, extra: Json | None = None
) -> Measurement:
    def send(prompt: Prompt) -> Timing:
        try:
            return client.chat({"model": model} | prompt.body | (extra or {}))
        except SpecserveError as error:
            if prompt.place.startswith(str(BUILT_IN)):
                raise
            raise SpecserveError(f"{prompt.place}: {error}") from error

    prompts = workload.to_send()
    before, started = client.metrics(), time.perf_counter()
    with ThreadPoolExecutor(workload.concurrency) as pool:
        timings = list(pool.map(send, prompts))
    seconds = time.perf_counter() - started
    grown = {name: value - before.get(name, 0) for name, value in client.metrics().items()}
    return summarise(timings, seconds, workload.concurrency, grown)


def warm_up(client: Client, model: str, chat: bool = True) -> None:
    greeting = {"messages": [{"role": "user", "content": "Hi"}]} if chat else {"prompt": "Hi"}
    client.chat({"model": model, "max_tokens": 8} | greeting)


def summarise(
    timings: list[Timing], seconds: float, concurrency: int, counters: dict[str, float]
) -> Measurement:
    output = sum(each.output_tokens for each in timings)
    gaps = [
        (each.last_token - each.first_token) / (each.output_tokens - 1)
        for each in timings
        if each.output_tokens > 1
    ]
    surplus = int(counters.get(GENERATED, 0)) - output
    other_tokens = surplus if surplus > SURPLUS_SHARE * output else 0
    return Measurement(
        concurrency=concurrency,
        requests=len(timings),
        seconds=seconds,
        prompt_tokens=sum(each.prompt_tokens for each in timings),
        output_tokens=output,
        tokens_per_second=output / seconds,
        first_token_ms=Spread.of([each.first_token for each in timings]),
        per_token_ms=Spread.of(gaps) if gaps else None,
        acceptance=None if other_tokens else _acceptance(counters),
        other_tokens=other_tokens,
    )


def _acceptance(counters: dict[str, float]) -> Acceptance | None:
    drafts, drafted, accepted = (
        int(counters.get(COUNTER.format(name), 0))
        for name in ("drafts", "draft_tokens", "accepted_tokens")
    )
    if not drafts:
        return None
    by_position: list[float] = []
    while count := counters.get(f"{COUNTER.format('accepted_tokens_per_pos')} {len(by_position)}"):
        by_position.append(count / drafts)
    # Other servers do not count the steps that went without a draft.
    steps = counters.get("specserve:decode_steps_total", drafts)
    return Acceptance(
        drafts=drafts,
        drafted=drafted,
        accepted=accepted,
        by_position=by_position,
        tokens_per_step=1 + accepted / steps,
        accepted_by_source={
            name.removeprefix(BY_SOURCE): int(count)
            for name, count in counters.items()
            if name.startswith(BY_SOURCE)
        },
    )
