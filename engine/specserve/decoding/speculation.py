"""Which drafter a deployment asked for, by `--draft_model_path` or `--speculative-config`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from specserve.drafters.identify import identify
from specserve.drafters.plan import MAX_DRAFT_TOKENS
from specserve.errors import SpecserveError, first_problem
from specserve.exporting.sources import fetch
from specserve.models.folder import ModelFolder

DEFAULT_LOOKUP = (2, 4)
VLLM_NAMES = {"fast_draft": "draft_model"}


class SpeculativeConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    method: Literal["draft_model", "eagle3", "mtp", "ngram"] | None = None
    model: str | None = None
    num_speculative_tokens: int | None = Field(default=None, ge=1, le=MAX_DRAFT_TOKENS)
    prompt_lookup_min: int | None = Field(default=None, ge=1, le=64)
    prompt_lookup_max: int | None = Field(default=None, ge=1, le=64)

    @property
    def lookup(self) -> tuple[int, int]:
        low, high = self.prompt_lookup_min, self.prompt_lookup_max
        return (low or high or DEFAULT_LOOKUP[0], high or low or DEFAULT_LOOKUP[1])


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
            raise SpecserveError("the ngram method takes no draft model")
        return Speculation("ngram", None, config)

    if draft_path is not None:
        path, config.model = target.path / Path(draft_path).expanduser(), draft_path
    elif config.model:
        path = _find(target, config.model)
    elif config.method == "mtp":
        path = target.path
    else:
        raise SpecserveError("--speculative-config needs a model, unless method is mtp or ngram")
    draft = target.open_draft(path, config_format)
    method = identify(draft, target)
    if config.method not in (None, actual := VLLM_NAMES.get(method, method)):
        raise SpecserveError(f"the method is {config.method}, but {path} is a draft for {actual}")
    return Speculation(method, draft, config)


def _parse(text: str) -> SpeculativeConfig:
    try:
        config = SpeculativeConfig.model_validate_json(text)
    except ValidationError as error:
        raise SpecserveError(f"--speculative-config {text}: {first_problem(error)[1]}") from error
    if config.method != "ngram" and (config.prompt_lookup_min or config.prompt_lookup_max):
        raise SpecserveError("--speculative-config: prompt_lookup_min and _max are for ngram")
    if config.lookup[0] > config.lookup[1]:
        raise SpecserveError("--speculative-config: prompt_lookup_min is above prompt_lookup_max")
    return config


def _find(target: ModelFolder, model: str) -> Path:
    """Beside the model if it was exported there, by path or by id; else wherever export looks."""
    exported = (target.path / name for name in (model, model.replace("/", "-")))
    return next((path for path in exported if path.is_dir()), None) or fetch(model)
