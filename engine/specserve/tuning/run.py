"""Turns a model and its prompts into a sweep, and the sweep's rounds into advice."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

from specserve.bench.deployment import export
from specserve.bench.prompt_files import Prompt, read_requests
from specserve.bench.recipes import Config
from specserve.bench.results import check_results_folder
from specserve.bench.sweep import Sweep
from specserve.exporting.repository import check_destination
from specserve.exporting.sources import fetch, folder_name
from specserve.files import Json, write_json
from specserve.models.folder import ModelFolder
from specserve.outputs import Output
from specserve.server.plans import PLAN_FIELDS
from specserve.tuning.candidates import NONE, Candidate, find_candidates
from specserve.tuning.engines import elsewhere, serve_command
from specserve.tuning.outcome import choose, rank
from specserve.tuning.race import Race, spread_out
from specserve.tuning.report import Report
from specserve.tuning.screening import check_fields, fit_to_model

log = logging.getLogger(__name__)
SPECULATION_FIELDS = {*PLAN_FIELDS, "speculate"}  # They would overrule what is being compared.
REPORT_FILE, REPORT = "tune.json", Output("tune", keys=["format_version", "best", "candidates"])
FEWEST_ROUNDS, MOST_ROUNDS = 6, 24
USUAL_CAP = 128  # For a request with none. Long enough to get past a reply's opening words.
HIGHEST_CAP = 256  # Or one reply that runs on would use up the time.


@dataclass
class Tuning:
    source_model: str
    prompts: Path
    output_path: Path
    draft_source_model: Sequence[str]
    users: int
    rounds: int | None
    time_limit: float
    max_tokens: int | None
    temperature: float | None
    weight_format: str
    target_device: str

    def run(self) -> Report:
        prompts = self._read_prompts()
        one_pass = math.ceil(len(prompts) / self.users)
        rounds = self.rounds or min(max(one_pass, FEWEST_ROUNDS), MOST_ROUNDS)
        # A request that comes round again must not find its prompt already read.
        caching = rounds * self.users <= len(prompts)
        prompts = prompts[: rounds * self.users]
        check_fields(prompts)
        repository = self.output_path.absolute() / "models"
        check_results_folder(self.output_path, "speed-up.svg", "acceptance.svg")
        REPORT.check_file(self.output_path / REPORT_FILE)
        check_destination(repository / folder_name(self.source_model), "--output_path")
        self.output_path.mkdir(parents=True, exist_ok=True)
        candidates = find_candidates(self.source_model, self.draft_source_model)
        prompts = fit_to_model(prompts, ModelFolder.open(fetch(self.source_model)))
        log.info("Trying %s", ", ".join(candidates))
        configs = {name: self._config(each, caching) for name, each in candidates.items()}
        chains = [name for name, each in candidates.items() if len(each.parts) > 1]
        race = Race(rounds, self.time_limit, chains)
        series = Sweep(self.output_path, rounds, 1, prompts).run(configs, race)

        seen = {name: next(iter(points.values())) for name, points in series.items()}
        outcomes = rank(candidates, seen, race.dropped)
        best = choose(outcomes)
        config = self._config(best.candidate, caching=True)
        folder = export(config, str(repository))
        command = serve_command(config, folder, folder_name(self.source_model))
        others = {} if best.name == NONE else elsewhere(best, outcomes)
        report = Report(outcomes, best, command, others)
        write_json(self.output_path / REPORT_FILE, report.as_json())
        if find_spec("matplotlib"):
            from specserve.bench.plots import draw_speed_ups

            ratios = {each.name: each.speed_up for each in outcomes}
            draw_speed_ups(ratios, series, self.output_path)
        else:
            log.info("No plots as SVG; for them: pip install matplotlib")
        return report

    def _read_prompts(self) -> list[Prompt]:
        prompts = spread_out(read_requests(self.prompts))
        log.info("%s has %d requests", self.prompts, len(prompts))
        bodies = [self._body(each.body) for each in prompts]
        changes = Counter(
            f"{field} is " + (f"set to {new[field]:g}" if field in new else "left out")
            for old, new in zip((each.body for each in prompts), bodies, strict=True)
            for field in old | new
            if old.get(field) != new.get(field)
        )
        for change, count in changes.items():
            log.info("In %d of them, %s", count, change)
        return [replace(each, body=body) for each, body in zip(prompts, bodies, strict=True)]

    def _body(self, own: Json) -> Json:
        body = {field: value for field, value in own.items() if field not in SPECULATION_FIELDS}
        usual, highest = self.max_tokens or USUAL_CAP, self.max_tokens or HIGHEST_CAP
        body["max_tokens"] = min(own.get("max_tokens", usual), highest)
        if self.temperature is not None or "temperature" not in own:
            body["temperature"] = self.temperature or 0.0
        return body

    def _config(self, candidate: Candidate, caching: bool) -> Config:
        return Config.model_validate(
            {
                "model": self.source_model,
                "precision": self.weight_format,
                "device": self.target_device,
                "prefix-caching": caching,
                "speculative-config": candidate.speculative_config,
                "seq-len-configs": [{"search-space": [{"conc-list": [self.users]}]}],
            }
        )
