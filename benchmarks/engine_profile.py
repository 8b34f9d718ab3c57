"""Where the engine's time goes, with each drafter and with drafting off."""

import argparse
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from loads import CONFIGS, HARD_PROMPTS, print_row

from specserve.bench.deployment import export, exported_speculation
from specserve.bench.rounds import in_turn_order
from specserve.bench.workload import BUILT_IN, Workload
from specserve.decoding.engine import Engine
from specserve.decoding.generation import Generation
from specserve.decoding.loading import load_engine
from specserve.decoding.settings import Request
from specserve.decoding.speculation import choose_speculation
from specserve.drafters.plan import Plan
from specserve.models.folder import ModelFolder
from specserve.sampling.settings import Sampling

DRAFTED = [name for name, config in CONFIGS.items() if config.speculative_config]
HARD_TEXTS = Workload(3, prompts_file=HARD_PROMPTS).prompts()
PARTS = ("verifying", "drafting", "the rest")
TOKENS = 48
HARD = Request([], TOKENS, Sampling(repetition_penalty=2.0))


class Profile:
    """Seconds in each part of a step, added to whichever `seconds` is current."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.seconds, self._is_reading = engine, Counter(), False
        engine._draft = self._timed("drafting", engine._draft)
        engine._verify = self._timed("verifying", engine._verify)

    def _timed(self, part: str, function):
        def timed(*arguments):
            self._is_reading = any(each.unread > 1 for each in self.engine.scheduler.running)
            started = time.perf_counter()
            result = function(*arguments)
            self.seconds["reading" if self._is_reading else part] += time.perf_counter() - started
            return result

        return timed

    def answer(self, prompts: list[str], request: Request) -> Counter:
        """Answers the prompts together. `steps` counts the passes in which no prompt is read."""
        engine, self.seconds, steps = self.engine, Counter(), 0
        replies = [self._ask(prompt, request) for prompt in prompts]
        started = time.perf_counter()
        while engine.scheduler.waiting or engine.scheduler.running:
            engine.step()
            steps += not self._is_reading
        self.seconds["the rest"] = time.perf_counter() - started - self.seconds.total()
        drafted = sum(reply.drafted for reply in replies)
        accepted = sum(reply.accepted for reply in replies)
        return self.seconds + Counter(steps=steps, drafted=drafted, accepted=accepted)

    def forget_prompts(self) -> None:
        """Leaves only the chat template's opening in the prefix cache, as a new prompt finds it."""
        self.engine.scheduler._prefixes.shrink(0)
        self.answer(["Hi"], Request([], 1))

    def _ask(self, prompt: str, request: Request) -> Generation:
        folder = self.engine.target.folder
        text = folder.tokenizer.encode_chat([{"role": "user", "content": prompt}])
        request = replace(request, prompt=text, end_tokens=folder.end_tokens)
        reply = Generation(request, folder.tokenizer, lambda _: None)
        self.engine.scheduler.waiting.append(reply)
        return reply


def report(name: str, profile: Profile, turns: list[list[str]], request: Request) -> None:
    plans = {"off": Plan(), "on": profile.engine.drafter.default_plan}
    totals = {key: Counter() for key in plans}
    for number, prompts in enumerate(turns):
        for key in in_turn_order(plans, number):
            profile.forget_prompts()
            totals[key] += profile.answer(prompts, replace(request, plan=plans[key]))
    for key, total in totals.items():
        cells = [f"{1000 * total[part] / total['steps']:.1f}" for part in PARTS]
        cells += [f"{total[count] / total['steps']:.2f}" for count in ("drafted", "accepted")]
        cells.append(f"{total['reading'] / len(turns):.2f}")
        print_row(name, key, *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", choices=DRAFTED, action="append")
    parser.add_argument("--prompts", type=Path, default=BUILT_IN, metavar="FILE")
    args = parser.parse_args()
    prompts = Workload(4, prompts_file=args.prompts).prompts()
    crowds = [Workload(8, first=at, prompts_file=args.prompts).prompts() for at in (4, 12)]
    print("For a step: milliseconds, then tokens. Last, the seconds spent on reading prompts.")
    print("| Case | Drafter | Verifying | Drafting | The rest | Drafted | Accepted | Reading |")
    for name in args.config or DRAFTED:
        with tempfile.TemporaryDirectory() as scratch:
            folder = ModelFolder.open(export(CONFIGS[name], scratch))
            speculation = choose_speculation(folder, None, exported_speculation(CONFIGS[name]))
            engine = load_engine(folder, speculation, learn_costs=True)
            profile = Profile(engine)
            report(name, profile, [[prompt] for prompt in prompts], Request([], TOKENS))
            report(f"{name}, hard text", profile, [[prompt] for prompt in HARD_TEXTS], HARD)
            report(f"{name}, 8 users", profile, crowds, Request([], TOKENS // 2))


if __name__ == "__main__":
    main()
