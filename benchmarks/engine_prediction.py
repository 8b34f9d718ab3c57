"""Code edits without and with the old file as `prediction`: with each drafter, and with none."""

import argparse
import re
from dataclasses import replace

from engine_chain import CASES, MODEL, tokens_per_step

from specserve.bench.deployment import MODEL_NAME, deployed
from specserve.bench.measurement import Measurement, measure
from specserve.bench.prompt_files import Prompt, read_requests
from specserve.bench.recipes import Config
from specserve.bench.verdict import Ratio
from specserve.bench.workload import Workload
from specserve.files import Json
from specserve.stopping import stopping_on_sigterm

DRAFTERS: dict[str, Json | None] = {
    "None": None,
    "Prompt lookup": {"method": "ngram"},
    "Fast draft": {"method": "draft_model", "model": "HuggingFaceTB/SmolLM2-135M-Instruct"},
    "EAGLE3": {"method": "eagle3", "model": "bundled/smollm2-360m-eagle3"},
    "MTP": {"method": "mtp", "model": "bundled/smollm2-360m-mtp"},
    "Lookup and MTP": {"method": "ngram+mtp", "model": "bundled/smollm2-360m-mtp"},
}


def with_prediction(prompt: Prompt) -> Prompt:
    (old_file,) = re.findall(r"```\w*\n(.*)```", prompt.body["messages"][0]["content"], re.DOTALL)
    prediction = {"type": "content", "content": old_file}
    return replace(prompt, body=prompt.body | {"prediction": prediction})


def measure_drafter(speculation: Json | None, extra: Json) -> list[list[Measurement]]:
    """Returns the edits without a prediction, and then with one. They take turns to go first."""
    file, cap = CASES["code edits"]
    lengths = [{"search-space": [{"conc-list": [1]}]}]
    config = {"model": MODEL, "speculative-config": speculation, "seq-len-configs": lengths}
    seen: list[list[Measurement]] = [[], []]
    with deployed(Config.model_validate(config)) as server:
        for number, prompt in enumerate(read_requests(file)):
            # The first request fills the prefix cache for both of those that count.
            measure(server.client, MODEL_NAME, Workload(1, 1, 1, pool=[prompt]))
            pairs = list(zip(seen, (prompt, with_prediction(prompt)), strict=True))
            for results, each in pairs[:: -1 if number % 2 else 1]:
                workload = Workload(1, 1, cap, pool=[each])
                results.append(measure(server.client, MODEL_NAME, workload, extra))
    return seen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    help_text = "time nothing, and send a seed, so that this machine's costs do not size the drafts"
    parser.add_argument("--counts", action="store_true", help=help_text)
    counts = parser.parse_args().counts
    print(f"| Drafter | Tokens per step | With a prediction |{'' if counts else ' Speed-up |'}")
    for name, speculation in DRAFTERS.items():
        both = measure_drafter(speculation, {"seed": 0} if counts else {})
        cells = [name, *(f"{tokens_per_step(each):.2f}" for each in both)]
        if not counts:
            speeds = ([turn.tokens_per_second for turn in each] for each in both)
            cells.append(str(Ratio.of(*speeds)))
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    with stopping_on_sigterm():
        main()
