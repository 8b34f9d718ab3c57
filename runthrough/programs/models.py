"""Models and their drafts, as programs export and load them."""

import posixpath

from msgspec import Struct

from runthrough.pages.spans import HasLine, Span


class Draft(Struct, HasLine, frozen=True):
    """A page exports or deploys this drafter. What cannot be told is None."""

    method: str | None
    source: str | None
    span: Span
    tokens: int | None = None
    is_stated: bool = False  # The page gives the method. Otherwise it is read from a name.


class Model(Struct, HasLine, frozen=True, eq=False):
    source: str
    span: Span
    task: str | None = None
    draft: Draft | None = None  # It was exported with this draft.
    draft_recorded: bool = False  # The model's own settings name the draft.
    lists_all_files: bool = False
    aliases: tuple[str, ...] = ()  # It is also served under these names.

    @property
    def recorded_draft(self) -> Draft | None:
        """A server loads this draft without being told to."""
        return self.draft if self.draft_recorded else None


class Listed(Struct, frozen=True):
    """A server has this model under one of its names."""

    span: Span
    model: Model | None


def method_named_by(source: str) -> str | None:
    """Returns the speculation method that a draft's name gives away."""
    name = posixpath.basename(source.replace("\\", "/")).lower().replace("eagle-3", "eagle3")
    return next((method for method in ("eagle3", "dflash", "mtp") if method in name), None)


def is_local(source: str) -> bool:
    """Says whether the text can only be a folder. A hub id has one slash at most."""
    has_depth = (source.count("/") > 1 and "://" not in source) or "\\" in source
    return has_depth or source.startswith(("/", "./", "../")) or source[1:3] == ":/"
