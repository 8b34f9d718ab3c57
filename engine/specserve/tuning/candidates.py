"""The ways to speculate that a model has: lookup, each draft, and lookup before each draft."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from specserve.decoding.speculation import LOOKUP_FIRST, VLLM_NAMES, SpeculativeConfig
from specserve.drafters.identify import check_is_model, identify, mtp_projection
from specserve.errors import SpecserveError
from specserve.exporting.sources import (
    BUNDLED_HEADS,
    BUNDLED_PREFIX,
    check_before_download,
    fetch,
    folder_name,
)
from specserve.models.folder import ModelFolder

NONE, LOOKUP = "none", "ngram"


@dataclass(frozen=True)
class Candidate:
    method: str
    draft: str | None = None  # As --draft_source_model.

    @property
    def speculative_config(self) -> SpeculativeConfig | None:
        if self.method == NONE:
            return None
        return SpeculativeConfig.model_validate({"method": self.method, "model": self.draft})

    @property
    def parts(self) -> list["Candidate"]:
        """Itself, or the two of a chain."""
        methods = self.method.split("+")
        return [Candidate(each, None if each == LOOKUP else self.draft) for each in methods]


def find_candidates(source: str, drafts: Sequence[str]) -> dict[str, Candidate]:
    """By name: the method, and also the draft if two share a method."""
    for each in drafts:
        check_before_download(each)
    target = ModelFolder.open(fetch(source))
    target.name = folder_name(source)
    check_is_model(target)
    _ = target.end_tokens  # Refuse before any draft is downloaded.
    given = [_with_draft(target, each) for each in drafts]
    singles = list(dict.fromkeys([*given, *_at_hand(target)]))
    chains = [replace(each, method=LOOKUP_FIRST + each.method) for each in singles]
    found = [Candidate(NONE), Candidate(LOOKUP), *singles, *chains]
    uses = Counter(each.method for each in found)
    return {
        each.method + (f" ({each.draft})" if each.draft and uses[each.method] > 1 else ""): each
        for each in found
    }


def _at_hand(target: ModelFolder) -> Iterator[Candidate]:
    """The model's own MTP layer, and the bundled heads, where they fit."""
    with suppress(SpecserveError):
        if mtp_projection(target.checkpoint):
            yield Candidate(identify(target, target))
    for config in sorted(BUNDLED_HEADS.glob("*/config.json")):
        with suppress(SpecserveError):
            yield _with_draft(target, BUNDLED_PREFIX + config.parent.name)


def _with_draft(target: ModelFolder, source: str) -> Candidate:
    draft = target.open_draft(fetch(source))
    if draft is target:
        if mtp_projection(target.checkpoint):
            return Candidate(identify(target, target))
        draft = replace(target)  # With no MTP layer to be meant, it is its own fast draft.
    draft.name = folder_name(source)
    method = identify(draft, target)
    return Candidate(VLLM_NAMES.get(method, method), source)
