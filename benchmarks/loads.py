"""The loads that the benchmarks send. No head was trained on them, and no default was tuned."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from specserve.bench.client import Client
from specserve.bench.deployment import MODEL_NAME
from specserve.bench.measurement import Measurement, measure
from specserve.bench.prompt_files import Prompt
from specserve.bench.recipes import read_recipe
from specserve.bench.rounds import Rounds, decoding_speed, in_turn_order, throughput
from specserve.bench.workload import Workload
from specserve.files import Json

HERE = Path(__file__).parent
CONFIGS = read_recipe(HERE / "recipes.yaml")
CODE_EDITS = HERE / "code_edit_prompts.jsonl"  # The built-in ones were used to tune lookup.
HARD_PROMPTS = HERE / "hard_prompts.txt"
TOKENS = 64
OWN_TOKENS = 700  # More than a drafter reads at first, so it never finds its work already done.


@dataclass
class Load:
    workloads: list[Workload]  # One for each round.
    speed: Callable[[Measurement], float] = throughput
    extra_fields: Json | None = None

    def send(self, clients: dict[str, Client], most_rounds: int | None = None) -> Rounds:
        rounds = {name: [] for name in clients}
        for number, workload in enumerate(self.workloads[:most_rounds]):
            # No drafter runs before the first token. With the prompt already read, the turns that
            # count are seconds apart, and the machine's speed has less time to change.
            if self.speed is decoding_speed:
                for client in clients.values():
                    measure(client, MODEL_NAME, replace(workload, max_tokens=1))
            for name in in_turn_order(clients, number):
                rounds[name].append(measure(clients[name], MODEL_NAME, workload, self.extra_fields))
        return rounds


def reading_speed(measurement: Measurement) -> float:
    return measurement.prompt_tokens / measurement.seconds


def long_prompts(length: int, reply_tokens: int, first: int, rounds: int) -> list[Workload]:
    """Each number pads its prompt differently, so no prefix cache has it."""
    numbers = range(first, first + rounds)
    return [Workload(1, 1, reply_tokens, length, ignore_eos=True, first=at) for at in numbers]


def conversations(length: int, first: int, rounds: int) -> list[Workload]:
    """All start with the same long turn, which a server then reads only once."""
    (opening,) = Workload(1, input_tokens=length - OWN_TOKENS).prompts()
    pool = [chat(opening, "Go on.", question) for question in Workload(24).prompts()]
    return [replace(each, pool=pool) for each in long_prompts(length, TOKENS, first, rounds)]


def crowds(users: int, rounds: int) -> list[Workload]:
    """The questions come round again, so each gets a number that no prefix cache has."""
    questions = enumerate(Workload(users * rounds).prompts(), 1)
    pool = [chat(f"{number}. {question}") for number, question in questions]
    starts = range(0, len(pool), users)
    return [Workload(users, users, TOKENS // 2, first=at, pool=pool) for at in starts]


def chat(*turns: str) -> Prompt:
    roles = ("user", "assistant")
    messages = [{"role": roles[at % 2], "content": text} for at, text in enumerate(turns)]
    return Prompt({"messages": messages}, place=__file__)


LOADS = {
    "chat": Load([Workload(1, 1, TOKENS, first=at) for at in range(12)]),
    "8 users": Load(crowds(8, rounds=12)),
    # The penalty keeps the reply from repeating itself, which any drafter would guess.
    "hard text": Load(
        [Workload(1, 1, TOKENS, first=at, prompts_file=HARD_PROMPTS) for at in range(10)],
        extra_fields={"repetition_penalty": 2.0},
    ),
    "reading 1500": Load(long_prompts(1500, 1, first=100, rounds=4), reading_speed),
    "decoding after 1500": Load(long_prompts(1500, TOKENS, first=200, rounds=4), decoding_speed),
    "decoding after 6000": Load(conversations(6000, first=300, rounds=4), decoding_speed),
}


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
