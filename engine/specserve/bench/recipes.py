"""Recipes for sweeps, in YAML, shaped like InferenceX's configs."""

import hashlib
import re
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError, model_validator

from specserve.decoding.speculation import SpeculativeConfig
from specserve.errors import SpecserveError, first_problem
from specserve.files import read_text

MAX_CONCURRENCY = 256
MAX_YAML_CHARACTERS = 10**6
# How a comment states each setting.
CLAIMS = {
    "method": r"\b(mtp|eagle3|dflash|ngram|draft_model)\b",
    "precision": r"\b(fp32|fp16|bf16|int8)\b",
    "num_speculative_tokens": (
        r"num_speculative_tokens\W+(\d+)|\b(\d+) (?:draft|drafted|speculative) tokens?"
        r"|\bdraft(?:s|ing)? (\d+) tokens?"
    ),
}


class Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", alias_generator=lambda name: name.replace("_", "-"))


class SearchSpace(Entry):
    conc_start: int | None = Field(None, ge=1, le=MAX_CONCURRENCY)
    conc_end: int | None = Field(None, ge=1, le=MAX_CONCURRENCY)
    conc_list: list[PositiveInt] = []

    @property
    def concurrencies(self) -> list[int]:
        if not (self.conc_start and self.conc_end):
            return self.conc_list
        doubled = [self.conc_start << n for n in range(9) if self.conc_start << n < self.conc_end]
        return [*doubled, self.conc_end]

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if not bool(self.conc_start) == bool(self.conc_end) != bool(self.conc_list):
            raise ValueError("give either conc-start and conc-end, or conc-list")
        if (self.conc_start or 0) > (self.conc_end or 0):
            raise ValueError("conc-start is above conc-end")
        if max(self.concurrencies) > MAX_CONCURRENCY:
            raise ValueError(f"a concurrency is above {MAX_CONCURRENCY}")
        return self


class Lengths(Entry):
    isl: int = Field(0, ge=1, le=10**6)
    osl: int = Field(0, ge=2, le=10**6)  # Left out, each request's own cap holds.
    search_space: list[SearchSpace] = Field(min_length=1)


Point = tuple[int, int, int]  # Input length, output length, concurrency.


class Config(Entry):
    model: str
    precision: Literal["fp32", "fp16", "bf16", "int8"] = "fp16"
    device: str = "CPU"
    prefix_caching: bool = True
    speculative_config: SpeculativeConfig | None = None
    seq_len_configs: list[Lengths] = Field(min_length=1)

    @property
    def points(self) -> list[Point]:
        found = (
            (lengths.isl, lengths.osl, concurrency)
            for lengths in self.seq_len_configs
            for space in lengths.search_space
            for concurrency in space.concurrencies
        )
        return list(dict.fromkeys(found))

    @property
    def fingerprint(self) -> str:
        """Of the server alone, so that adding a point keeps the results of the others."""
        server = self.model_dump_json(exclude={"seq_len_configs"}, exclude_defaults=True)
        return hashlib.sha256(server.encode()).hexdigest()[:16]

    @model_validator(mode="after")
    def _names_its_method(self) -> Self:
        if self.speculative_config and not self.speculative_config.method:
            raise ValueError("speculative-config needs its method, for the server to confirm")
        return self


def read_yaml(path: Path) -> Any:
    text = read_text(path)
    if len(text) > MAX_YAML_CHARACTERS:
        raise SpecserveError(f"{path} is longer than {MAX_YAML_CHARACTERS} characters")
    try:
        return yaml.safe_load(text.expandtabs(2))
    except (yaml.YAMLError, RecursionError) as error:
        raise SpecserveError(f"{path} is not valid YAML: {error}") from error


def read_recipe(path: Path) -> dict[str, Config]:
    entries, text = read_yaml(path), read_text(path)
    if not isinstance(entries, dict) or not entries:
        raise SpecserveError(f"{path} must map config keys to configs")
    configs = {}
    for key, entry in entries.items():
        # YAML itself keeps the last of two equal keys, and drops comments.
        headers = re.findall(rf"^((?:#.*\n)*)[\"']?{re.escape(str(key))}[\"']? *:", text, re.M)
        try:
            if len(headers) > 1:
                raise SpecserveError("this key is there twice")
            configs[str(key)] = config = Config.model_validate(entry)
            _check_header("".join(headers), config)
        except (ValidationError, SpecserveError) as error:
            problem = error if isinstance(error, SpecserveError) else first_problem(error)[1]
            raise SpecserveError(f"{path}: {key}: {problem}") from error
    return configs


def _check_header(comment: str, config: Config) -> None:
    speculation = config.speculative_config or SpeculativeConfig()
    actual = speculation.model_dump() | {"precision": config.precision}
    for setting, pattern in CLAIMS.items():
        stated = ["".join(match) for match in re.findall(pattern, comment.lower())]
        if stated and set(str(actual[setting]).split("+")).isdisjoint(stated):
            raise SpecserveError(
                f"its comment gives {setting} as {stated[0]}, but its config has "
                f"{actual[setting] or 'none'}"
            )
