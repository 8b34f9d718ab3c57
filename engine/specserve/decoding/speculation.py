"""Which drafter a deployment asked for, by `--draft_model_path` or `--speculative-config`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from specserve.drafters.identify import identify
from specserve.drafters.plan import CHAINED_LOOKUP, DEFAULT_LOOKUP, MAX_DRAFT_TOKENS
from specserve.errors import SpecserveError, first_problem
from specserve.exporting.sources import fetch
from specserve.models.folder import ModelFolder

LOOKUP_FIRST = "ngram+"
VLLM_NAMES = {"fast_draft": "draft_model", "ngram+fast_draft": "ngram+draft_model"}
Method = Literal[
    "draft_model",
    "eagle3",
    "mtp",
    "dflash",
    "ngram",
    "ngram+draft_model",
    "ngram+eagle3",
    "ngram+mtp",
    "ngram+dflash",
]


class SpeculativeConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    method: Method | None = None
    model: str | None = None
    num_speculative_tokens: int | None = Field(default=None, ge=1, le=MAX_DRAFT_TOKENS)
    prompt_lookup_min: int | None = Field(default=None, ge=1, le=64)
    prompt_lookup_max: int | None = Field(default=None, ge=1, le=64)

    @field_validator("method", mode="before")
    @classmethod
    def _lookup_first(cls, method: object) -> object:
        if not isinstance(method, str):
            return method
        return "+".join(sorted(map(str.strip, method.split("+")), key="ngram".__ne__))

    @property
    def sources(self) -> list[str]:
        """Its method, or the two of a chain."""
        return self.method.split("+") if self.method else []

    @property
    def is_chain(self) -> bool:
        return len(self.sources) > 1

    @property
    def lookup(self) -> tuple[int, int]:
        low, high = self.prompt_lookup_min, self.prompt_lookup_max
        shortest, longest = CHAINED_LOOKUP if self.is_chain else DEFAULT_LOOKUP
        return (low or high or shortest, high or low or longest)


@dataclass
class Speculation:
    method: str
    draft: ModelFolder | None
    config: SpeculativeConfig

    def as_json(self) -> str:
        """The `--speculative-config` that means the same."""
        config = self.config.model_dump(exclude_none=True, exclude={"method", "model"})
        model = {"model": self.config.model} if self.config.model else {}
        return json.dumps({"method": VLLM_NAMES.get(self.method, self.method)} | model | config)


def choose_speculation(
    target: ModelFolder,
    draft_path: str | None = None,
    config_json: str | None = None,
    config_format: str | None = None,
) -> Speculation | None:
    if draft_path is None and config_json is None:
        return None
    config = _parse("{}" if config_json is None else config_json)
    if draft_path is not None and config.model:
        raise SpecserveError("give the draft once: by --draft_model_path or --speculative-config")
    if config.method == "ngram":
        if draft_path or config.model:
            raise SpecserveError(
                "the ngram method takes no draft model; for both, name both, as in ngram+mtp"
            )
        return Speculation("ngram", None, config)

    if draft_path is not None:
        path, config.model = target.path / Path(draft_path).expanduser(), draft_path
    elif config.model:
        path = _find(target, config.model)
    elif "mtp" in config.sources:
        path = target.path
    else:
        raise SpecserveError("--speculative-config needs a model, unless method is mtp or ngram")
    draft = target.open_draft(path, config_format)
    if draft is target and config.method and "mtp" not in config.sources:
        raise SpecserveError(f"the method is {config.method}, but the draft is the model itself")
    method = (LOOKUP_FIRST if config.is_chain else "") + identify(draft, target)
    if config.method not in (None, actual := VLLM_NAMES.get(method, method)):
        made_for = actual.removeprefix(LOOKUP_FIRST)
        raise SpecserveError(f"the method is {config.method}, but {path} is a draft for {made_for}")
    return Speculation(method, draft, config)


def _parse(text: str) -> SpeculativeConfig:
    try:
        config = SpeculativeConfig.model_validate_json(text)
    except ValidationError as error:
        raise SpecserveError(f"--speculative-config {text}: {first_problem(error)[1]}") from error
    if "ngram" not in config.sources and (config.prompt_lookup_min or config.prompt_lookup_max):
        raise SpecserveError("--speculative-config: prompt_lookup_min and _max are for ngram")
    if config.lookup[0] > config.lookup[1]:
        raise SpecserveError("--speculative-config: prompt_lookup_min is above prompt_lookup_max")
    return config


def _find(target: ModelFolder, model: str) -> Path:
    """Beside the model if it was exported there, by path or by id; else wherever export looks."""
    exported = (target.path / name for name in (model, model.replace("/", "-")))
    return next((path for path in exported if path.is_dir()), None) or fetch(model)
