"""Models and their drafts, as programs export and load them."""

import posixpath
from dataclasses import dataclass
from typing import NamedTuple

from runthrough.pages.spans import HasLine, Span


@dataclass(frozen=True, slots=True)
class Draft(HasLine):
    """A drafter, as exported or as deployed. What cannot be told is None."""

    method: str | None
    source: str | None
    span: Span
    tokens: int | None = None
    is_stated: bool = False  # the page gives the method, which is otherwise a guess from a name


@dataclass(frozen=True, slots=True, eq=False)
class Model(HasLine):
    source: str
    span: Span
    device: str | None = None
    task: str | None = None
    draft: Draft | None = None  # exported with it
    draft_recorded: bool = False  # in the model's own settings
    lists_all_files: bool = False
    aliases: tuple[str, ...] = ()  # further names that it is served under

    @property
    def recorded_draft(self) -> Draft | None:
        """What a server loads without being told to."""
        return self.draft if self.draft_recorded else None


class Listed(NamedTuple):
    """A model under one of the names that a server has."""

    span: Span
    model: Model | None


def method_named_by(source: str) -> str | None:
    """The speculation method that a draft's name gives away."""
    name = posixpath.basename(source.replace("\\", "/")).lower().replace("eagle-3", "eagle3")
    return next((method for method in ("eagle3", "dflash", "mtp") if method in name), None)


def is_local(source: str) -> bool:
    """Whether a model can only be named by its folder: a hub id has one slash at most."""
    has_depth = (source.count("/") > 1 and "://" not in source) or "\\" in source
    return has_depth or source.startswith(("/", "./", "../")) or source[1:3] == ":/"
