"""What each drafter gains over the same model with none: over HTTP, with default settings."""

import argparse
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

from loads import CODE_EDITS, CONFIGS, LOADS, TOKENS, Load, print_row

from specserve.bench import plots
from specserve.bench.client import Client
from specserve.bench.deployment import MODEL_NAME, deployed
from specserve.bench.measurement import measure
from specserve.bench.prompt_files import Prompt, read_requests
from specserve.bench.rounds import decoding_speed, in_turn_order, speed_up, tokens_per_step
from specserve.bench.workload import PROMPT_SETS, Workload
from specserve.stopping import stopping_on_sigterm

# For each model, its config with no drafter comes first.
MODELS = {
    "360m": [
        "plain-360m",
        "eagle3-360m",
        "mtp-360m",
        "dflash-360m",
        "ngram-360m",
        "ngram-mtp-360m",
    ],
    "1.7b": ["plain-1.7b", "fast-draft-1.7b"],
}
TRAFFIC = {"Chat": PROMPT_SETS["chat"], "Code edits": CODE_EDITS, "French": PROMPT_SETS["french"]}
EDIT_TOKENS = 128  # An edit is as long as its code.
PLOTTED_LOADS = ("chat", "8 users")


@contextmanager
def serving(keys: Iterable[str], weight_format: str) -> Iterator[dict[str, Client]]:
    with ExitStack() as stack:
        configs = {k: CONFIGS[k].model_copy(update={"precision": weight_format}) for k in keys}
        yield {key: stack.enter_context(deployed(each)).client for key, each in configs.items()}


def compare_loads(clients: dict[str, Client], args: argparse.Namespace) -> None:
    plain, series = next(iter(clients)), {key: {} for key in clients}
    print_row("Load", "Config", "Tokens/s", "Over no drafter", "Tokens per step")
    for name in args.load or LOADS:
        load = LOADS[name]
        rounds = load.send(clients, args.rounds)
        for key, found in rounds.items():
            speed = geometric_mean(map(load.speed, found))
            ratio = "" if key == plain else speed_up(rounds[plain], found, load.speed)
            print_row(name, key, f"{speed:.1f}", ratio, f"{tokens_per_step(found):.2f}")
            if name in PLOTTED_LOADS:
                series[key][20, TOKENS, load.workloads[0].concurrency] = found
    if series[plain]:
        (folder := args.plots / plain).mkdir(parents=True, exist_ok=True)
        plots.draw(series, folder)


def compare_traffic(clients: dict[str, Client], args: argparse.Namespace) -> None:
    """Prints the table for "Choose a method". Its speeds are those after the first token."""
    plain, *drafters = clients
    results = []
    for file in TRAFFIC.values():
        load = Load([Workload(1, 1, TOKENS, first=at, prompts_file=file) for at in range(10)])
        results.append(load.send(clients, args.rounds))
    print_row("Config", *TRAFFIC)
    for key in drafters:
        ratios = (speed_up(rounds[plain], rounds[key], decoding_speed) for rounds in results)
        steps = (f"{tokens_per_step(rounds[key]):.2f} tokens a step" for rounds in results)
        print_row(key, *map("{}<br>{}".format, ratios, steps))


def compare_predictions(clients: dict[str, Client], args: argparse.Namespace) -> None:
    """Sends each code edit without and with the old file as its `prediction`."""
    print_row("Config", "Tokens per step", "With a prediction", "Speed-up")
    for key, client in clients.items():
        without, predicted = [], []
        for number, prompt in enumerate(read_requests(CODE_EDITS)[: args.rounds]):
            # The first request fills the prefix cache for both of those that count.
            measure(client, MODEL_NAME, Workload(1, 1, 1, pool=[prompt]))
            sides = [(without, prompt), (predicted, with_prediction(prompt))]
            for rounds, sent in in_turn_order(sides, number):
                rounds.append(measure(client, MODEL_NAME, Workload(1, 1, EDIT_TOKENS, pool=[sent])))
        steps = (f"{tokens_per_step(rounds):.2f}" for rounds in (without, predicted))
        print_row(key, *steps, speed_up(without, predicted))


def with_prediction(prompt: Prompt) -> Prompt:
    (old_file,) = re.findall(r"```\w*\n(.*)```", prompt.body["messages"][0]["content"], re.DOTALL)
    prediction = {"type": "content", "content": old_file}
    return replace(prompt, body=prompt.body | {"prediction": prediction})


TABLES = {"loads": compare_loads, "traffic": compare_traffic, "predictions": compare_predictions}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--table", choices=TABLES, action="append", help="default: all")
    add("--model", choices=MODELS, action="append", help="default: both")
    add("--load", choices=LOADS, action="append", help="default: all")
    add("--format", choices=("fp16", "int8"), default="fp16")
    add("--rounds", type=int, choices=range(2, 13), metavar="N", help="at most")
    add("--plots", type=Path, default=Path("build/bench"), metavar="DIR")
    args = parser.parse_args()
    for model in args.model or MODELS:
        with serving(MODELS[model], args.format) as clients:
            for table in args.table or TABLES:
                TABLES[table](clients, args)


if __name__ == "__main__":
    with stopping_on_sigterm():
        main()
