"""Measures configs at each point that they share, taking turns round by round."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from specserve.bench.deployment import MODEL_NAME, Deployment, deployed
from specserve.bench.fingerprints import files_fingerprint, setup_fingerprint
from specserve.bench.measurement import Measurement, measure
from specserve.bench.prompt_files import Prompt
from specserve.bench.recipes import Config, Point
from specserve.bench.results import Results, Round
from specserve.bench.rounds import Rounds, in_turn_order
from specserve.bench.workload import Workload
from specserve.errors import SpecserveError
from specserve.files import fingerprint
from specserve.outputs import locked

log = logging.getLogger(__name__)
Series = dict[str, dict[Point, list[Measurement]]]  # By config key, then point, then round.
# After each round: from all rounds so far at its point, which of its configs go on.
Selection = Callable[[Rounds], Collection[str]]


@dataclass
class Sweep:
    folder: Path
    rounds: int
    requests_per_user: int
    prompts: Sequence[Prompt] = ()  # In place of the built-in ones. They are never padded.

    def run(self, configs: dict[str, Config], select: Selection = list) -> Series:
        """Servers start only if a round is still missing, and then stay up together."""
        series = Series({key: {} for key in configs})
        sent = 0  # Each round has new prompts, since a repeated one would be cached.
        files = {key: files_fingerprint(config) for key, config in configs.items()}
        setups = {key: setup_fingerprint(config) for key, config in configs.items()}
        with locked(self.folder), _resumable(), _Servers(configs) as servers:
            results = Results.load(self.folder)
            for point in self._shared_points(configs):
                isl, osl, concurrency = point
                keys, requests = list(configs), self.requests_per_user * concurrency
                for number in range(self.rounds):
                    workload = Workload(
                        requests, concurrency, osl or None, isl, first=sent, pool=self.prompts
                    )
                    bodies = [each.body for each in workload.to_send()]
                    wanted = Round(
                        fingerprints={key: configs[key].fingerprint for key in keys},
                        point=point,
                        number=number,
                        requests=requests,
                        prompts=fingerprint(bodies) if self.prompts else None,
                        files={key: files[key] for key in keys},
                        setups={key: setups[key] for key in keys},
                        measurements={},
                    )
                    if found := results.find(wanted):
                        log.info("Round %d of %d was measured earlier", number + 1, self.rounds)
                    else:
                        found = self._measure(wanted, workload, servers)
                        results.rounds.append(found)
                        results.save(self.folder)
                    sent += requests
                    for key in keys:
                        series[key].setdefault(point, []).append(found.measurements[key])
                    going_on = select({key: each[point] for key, each in series.items()})
                    if not (keys := [key for key in keys if key in going_on]):
                        break
        return series

    def _shared_points(self, configs: dict[str, Config]) -> list[Point]:
        first, *others = (
            [(0 if self.prompts else isl, osl, users) for isl, osl, users in config.points]
            for config in configs.values()
        )
        points = [point for point in dict.fromkeys(first) if all(point in each for each in others)]
        if not points:
            raise SpecserveError(f"{' and '.join(configs)} share no lengths and concurrency")
        return points

    def _measure(self, turn: Round, workload: Workload, servers: "_Servers") -> Round:
        running = servers.only(turn.fingerprints)
        for key in in_turn_order(turn.fingerprints, turn.number):
            turn.measurements[key] = measure(running[key].client, MODEL_NAME, workload)
        speeds = (
            f"{key} {turn.measurements[key].tokens_per_second:.1f}" for key in turn.fingerprints
        )
        log.info(
            "Round %d of %d, %d at a time, in tokens a second: %s",
            *(turn.number + 1, self.rounds, workload.concurrency, ", ".join(speeds)),
        )
        return turn


class _Servers(ExitStack):
    def __init__(self, configs: dict[str, Config]) -> None:
        super().__init__()
        self._configs = configs
        self._running: dict[str, tuple[ExitStack, Deployment]] = {}

    def only(self, keys: Collection[str]) -> dict[str, Deployment]:
        """Returns the servers of these configs, and stops all others."""
        for key in self._running.keys() - keys:
            self._running.pop(key)[0].close()
        for key in [key for key in keys if key not in self._running]:
            log.info("Starting %s", key)
            own = self.enter_context(ExitStack())
            self._running[key] = own, own.enter_context(deployed(self._configs[key]))
        return {key: deployment for key, (_, deployment) in self._running.items()}


@contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        log.info("Interrupted. The finished rounds are saved: run the same command to resume")
        raise
