"""Where the engine's time goes, with each drafter and with drafting off."""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

from specserve.bench.deployment import export, exported_speculation
from specserve.bench.recipes import read_recipe
from specserve.bench.workload import BUILT_IN, Workload
from specserve.decoding.engine import Engine
from specserve.decoding.generation import Generation
from specserve.decoding.loading import load_engine
from specserve.decoding.settings import Plan, Request
from specserve.drafters.speculation import choose_speculation
from specserve.models.folder import ModelFolder

CONFIGS = read_recipe(Path(__file__).with_name("recipes.yaml"))
DRAFTED = [name for name, config in CONFIGS.items() if config.speculative_config]
ROUNDS_BY_USERS = {1: 6, 8: 2}
TOKENS = 48


class Profile:
    """Seconds in each part of a step, added to whichever `seconds` is current."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.seconds = engine, Counter()
        engine._draft = self._timed("drafting", engine._draft)
        engine._verify = self._timed("verifying", engine._verify)

    def _timed(self, part: str, function):
        def timed(*arguments):
            is_reading = any(each.unread > 1 for each in self.engine.scheduler.running)
            started = time.perf_counter()
            result = function(*arguments)
            self.seconds["reading" if is_reading else part] += time.perf_counter() - started
            return result

        return timed

    def forget_prompts(self) -> None:
        """Leaves only the chat template's opening in the prefix cache, as a new prompt finds it."""
        self.engine.scheduler._prefixes.shrink(0)
        self.answer(["Hi"], Plan(), cap=1)

    def answer(self, prompts: list[str], plan: Plan, cap: int = TOKENS) -> Counter:
        engine, self.seconds = self.engine, Counter()
        folder, scheduler = engine.target.folder, engine.scheduler
        texts = [folder.tokenizer.encode_chat([{"role": "user", "content": p}]) for p in prompts]
        requests = [Request(text, cap, plan=plan, end_tokens=folder.end_tokens) for text in texts]
        replies = [Generation(request, folder.tokenizer, lambda _: None) for request in requests]
        scheduler.waiting += replies
        steps, started = engine.totals.steps, time.perf_counter()
        while scheduler.waiting or scheduler.running:
            engine.step()
        self.seconds["the rest"] = time.perf_counter() - started - self.seconds.total()
        counts = Counter(steps=engine.totals.steps - steps)
        for reply in replies:
            counts.update(tokens=reply.written, drafted=reply.drafted, accepted=reply.accepted)
        return self.seconds + counts


def report(name: str, profile: Profile, prompts_file: Path) -> None:
    plans = {"off": Plan(), "on": profile.engine.drafter.default_plan}
    for users, rounds in ROUNDS_BY_USERS.items():
        totals = {key: Counter() for key in plans}
        for number in range(rounds):
            prompts = Workload(users, first=number * users, prompts_file=prompts_file).prompts()
            for key in list(plans)[:: -1 if number % 2 else 1]:
                profile.forget_prompts()
                totals[key] += profile.answer(prompts, plans[key])
        for key, total in totals.items():
            parts = ("reading", "drafting", "verifying", "the rest")
            cells = [f"{1000 * total[part] / total['tokens']:.1f}" for part in parts]
            cells += [f"{total[count] / total['steps']:.2f}" for count in ("drafted", "accepted")]
            print(f"| {name} | {users} | {key} |", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", choices=DRAFTED, action="append")
    parser.add_argument("--prompts", type=Path, default=BUILT_IN, metavar="FILE")
    args = parser.parse_args()
    print("Milliseconds for each token written; then tokens drafted and accepted in a step.")
    print("| Config | Users | Drafting | Reading prompts | Drafting | Verifying | The rest | | |")
    for name in args.config or DRAFTED:
        with tempfile.TemporaryDirectory() as scratch:
            folder = ModelFolder.open(export(CONFIGS[name], scratch))
            speculation = choose_speculation(folder, None, exported_speculation(CONFIGS[name]))
            engine = load_engine(folder, speculation, timed=True)
            print(f"{name}: {engine.costs.describe()}")
            report(name, Profile(engine), args.prompts)


if __name__ == "__main__":
    main()
