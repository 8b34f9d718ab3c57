"""What Git would ignore under a folder, found without running Git."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


class GitIgnore:
    """A folder that is itself ignored was asked for by name, so only its own rules count."""

    def __init__(self, root: Path) -> None:
        self.named, self.root = root, root.resolve()
        self.specs: dict[Path, GitIgnoreSpec | None] = {}
        self.top = repository_of(self.root) or self.root
        if self.covers(root, is_folder=True):
            self.top = self.root

    def covers(self, path: Path, is_folder: bool = False) -> bool:
        """The nearest file of rules that speaks of the path decides."""
        parts = (self.root / path.relative_to(self.named)).relative_to(self.top).parts
        for depth in reversed(range(len(parts))):
            if spec := self._spec_in(self.top.joinpath(*parts[:depth])):
                verdict = spec.check_file("/".join(parts[depth:]) + "/" * is_folder).include
                if verdict is not None:
                    return verdict
        return False

    def _spec_in(self, folder: Path) -> "GitIgnoreSpec | None":
        if folder not in self.specs:
            self.specs[folder] = _read([folder / ".git/info/exclude", folder / ".gitignore"])
        return self.specs[folder]


def repository_of(folder: Path) -> Path | None:
    return next((up for up in (folder, *folder.parents) if (up / ".git").exists()), None)


def _read(files: list[Path]) -> "GitIgnoreSpec | None":
    rules = []
    for file in filter(os.path.isfile, files):
        with suppress(OSError):
            rules += file.read_text("utf-8-sig", "surrogateescape").splitlines()
    if not rules:
        return None
    from pathspec import GitIgnoreSpec  # slow to import

    patterns: list[Any] = []
    for rule in rules:
        with suppress(ValueError):  # Git passes over a malformed rule too
            patterns += GitIgnoreSpec.from_lines([rule]).patterns
    return GitIgnoreSpec(patterns)
