"""A sweep's rounds on disk, saved one by one so that it can resume."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from specserve.bench.measurement import Measurement
from specserve.bench.recipes import Point
from specserve.errors import SpecserveError, first_problem
from specserve.files import read_json

RESULTS_FILE = "results.json"


class Round(BaseModel):
    fingerprints: dict[str, str]  # The configs that took turns in it, by key.
    point: Point
    number: int
    requests: int
    prompts: str | None = None  # A fingerprint of its requests, if they are the user's own.
    files: dict[str, str] = {}  # By key, a fingerprint of the config's local models.
    measurements: dict[str, Measurement]

    def covers(self, other: "Round") -> bool:
        fields = ("point", "number", "requests", "prompts")
        same_requests = all(getattr(self, name) == getattr(other, name) for name in fields)
        # Older results do not say which files they were measured with.
        same_files = all(self.files.get(key, now) == now for key, now in other.files.items())
        same_configs = self.fingerprints.items() >= other.fingerprints.items()
        return same_requests and same_files and same_configs


class Results(BaseModel):
    format_version: Literal[1] = 1
    rounds: list[Round] = []

    @classmethod
    def load(cls, folder: Path) -> "Results":
        file = folder / RESULTS_FILE
        try:
            return cls.model_validate(read_json(file)) if file.exists() else cls()
        except ValidationError as error:
            raise SpecserveError(f"cannot resume from {file}: {first_problem(error)[1]}") from error

    def find(self, wanted: Round) -> Round | None:
        """A round in which these configs took turns on the same requests."""
        return next((each for each in self.rounds if each.covers(wanted)), None)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        partial = folder / f"{RESULTS_FILE}.partial"
        partial.write_text(self.model_dump_json(indent=1), encoding="utf-8")
        partial.replace(folder / RESULTS_FILE)
