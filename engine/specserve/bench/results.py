"""A sweep's rounds on disk, saved one by one so that it can resume."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from specserve.bench.measurement import Measurement
from specserve.bench.recipes import Point
from specserve.errors import SpecserveError, first_problem
from specserve.files import read_json
from specserve.outputs import Output, replacing

RESULTS_FILE = "results.json"
RESULTS = Output("sweep or tune", keys=["format_version", "rounds"])
# By a label that each has, which matplotlib repeats as text in a comment.
PLOTS = {
    "throughput.svg": Output("sweep", phrases=["<!-- Tokens a second for each user -->"]),
    "acceptance.svg": Output("sweep or tune", phrases=["<!-- Drafted position -->"]),
    "speed-up.svg": Output("tune", phrases=["<!-- Speed over no drafter"]),
}


def check_results_folder(folder: Path, *plots: str) -> None:
    Results.load(folder)
    for name in plots:
        PLOTS[name].check_file(folder / name)


class Round(BaseModel):
    fingerprints: dict[str, str]  # The configs that took turns in it, by key.
    point: Point
    number: int
    requests: int
    prompts: str | None = None  # A fingerprint of its requests, if they are the user's own.
    files: dict[str, str] = {}  # By key, a fingerprint of the config's local models.
    setups: dict[str, str] = {}  # By key, one of all else that its speed depends on.
    measurements: dict[str, Measurement]

    def covers(self, other: "Round") -> bool:
        fields = ("point", "number", "requests", "prompts")
        same_requests = all(getattr(self, name) == getattr(other, name) for name in fields)
        # Older results do not say what they were measured with.
        unchanged = all(
            before.get(key, value) == value
            for before, now in ((self.files, other.files), (self.setups, other.setups))
            for key, value in now.items()
        )
        same_configs = self.fingerprints.items() >= other.fingerprints.items()
        return same_requests and unchanged and same_configs


class Results(BaseModel, extra="forbid"):
    format_version: Literal[1] = 1
    rounds: list[Round] = []

    @classmethod
    def load(cls, folder: Path) -> "Results":
        file = folder / RESULTS_FILE
        RESULTS.check_file(file)
        try:
            return cls.model_validate(read_json(file)) if RESULTS.recognises(file) else cls()
        except ValidationError as error:
            raise SpecserveError(f"cannot resume from {file}: {first_problem(error)[1]}") from error

    def find(self, wanted: Round) -> Round | None:
        """A round in which these configs took turns on the same requests."""
        return next((each for each in self.rounds if each.covers(wanted)), None)

    def save(self, folder: Path) -> None:
        with replacing(folder / RESULTS_FILE) as partial:
            partial.write_text(self.model_dump_json(indent=1), encoding="utf-8")
