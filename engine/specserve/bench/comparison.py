"""One server against itself: each prompt once with drafting off, and once with it on."""

from dataclasses import dataclass, field, replace
from statistics import geometric_mean

from specserve.bench.client import Client, Timing
from specserve.bench.measurement import Measurement, measure
from specserve.bench.rounds import decoding_speed, in_turn_order, tokens_per_step
from specserve.bench.tables import aligned
from specserve.bench.verdict import Ratio
from specserve.bench.workload import Workload
from specserve.errors import SpecserveError
from specserve.files import Json

DRAFTER = "specserve:drafter_info "
SHARED_SERVER = "unknown, since the server also answered other clients"
SAME_ANSWERS = {True: "yes", False: "no", None: "not expected, when sampling without a seed"}


@dataclass
class Comparison:
    """Speeds leave out the first token, since a prompt's second turn finds it in the cache."""

    prompts: int
    plain_tokens_per_second: float
    tokens_per_second: float
    speed_up: Ratio
    tokens_per_step: float | None  # None if the server's counters include other clients.
    same_answers: bool | None  # None if they differ, but were sampled without a seed.

    def describe(self) -> str:
        unit = "tokens a second, after the first"
        steps = f"{self.tokens_per_step:.2f}" if self.tokens_per_step else SHARED_SERVER
        rows = [
            ("Prompts", f"{self.prompts}, each without and with drafting"),
            ("Without drafting", f"{self.plain_tokens_per_second:.1f} {unit}"),
            ("With drafting", f"{self.tokens_per_second:.1f} {unit}"),
            ("Speed-up", f"{self.speed_up}, with its 95% interval"),
            ("Tokens per step", steps),
            ("Same answers", SAME_ANSWERS[self.same_answers]),
        ]
        return aligned(rows)


@dataclass
class _Side(Client):
    """A client that keeps its answers, and its measurement of each round."""

    answers: list[str] = field(default_factory=list)
    rounds: list[Measurement] = field(default_factory=list)

    def chat(self, body: Json) -> Timing:
        timing = super().chat(body)
        self.answers.append(timing.text)
        return timing


def compare(client: Client, model: str, workload: Workload, extra: Json | None) -> Comparison:
    drafters = {name for name in client.metrics() if name.startswith(DRAFTER)}
    if not drafters - {DRAFTER + "none"}:
        raise SpecserveError(
            f"--compare needs specserve with a drafter; {client.base_url} has none"
        )
    plain, drafting = (_Side(client.base_url, client.api_key) for _ in range(2))
    for number, at in enumerate(range(0, workload.requests, workload.concurrency)):
        count = min(workload.concurrency, workload.requests - at)
        turn = replace(workload, requests=count, first=workload.first + at)
        for side in in_turn_order((plain, drafting), number):
            fields = (extra or {}) | {"speculate": side is drafting}
            side.rounds.append(measure(side, model, turn, fields))
    speeds = [
        (decoding_speed(off), decoding_speed(on))
        for off, on in zip(plain.rounds, drafting.rounds, strict=True)
        if decoding_speed(off) and decoding_speed(on)
    ]
    if len(speeds) < 2:
        raise SpecserveError(
            "--compare needs two rounds of replies that are longer than one step; "
            "raise --num_prompts or --max_tokens"
        )
    slow, fast = zip(*speeds, strict=True)
    bodies = [each.body | (extra or {}) for each in workload.to_send()]
    random = any(body["temperature"] and body.get("seed") is None for body in bodies)
    same = sorted(plain.answers) == sorted(drafting.answers)
    shared = any(each.other_tokens for each in drafting.rounds)
    return Comparison(
        workload.requests,
        geometric_mean(slow),
        geometric_mean(fast),
        Ratio.of(slow, fast),
        None if shared else tokens_per_step(drafting.rounds),
        None if random and not same else same,
    )
