"""Finding the pages in a folder."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from runthrough.pages.files import PageError
from runthrough.pages.formats import MARKDOWN, Format, format_of, require_format
from runthrough.repository import ignored_under

UNSEARCHED_FOLDERS = frozenset(["node_modules", "vendor", "site-packages", "__pycache__"])

# Files that may well be pages, in formats that no reader takes.
_UNREAD = re.compile(
    r"(?!.*(?:requirements|constraints|cmakelists|robots|licen[cs]e))"
    r".+\.(?:adoc|asciidoc|org|qmd|rmd|rest|mdown|mkd|mdoc|textile|wiki|pod|tex|html?|txt)",
    re.IGNORECASE,
)

FormatsAt = Callable[[Path], Collection[Format]]


class Found(Struct):
    pages: list[Path] = []
    passed_over: list[Path] = []  # for their format


def search(paths: Iterable[str | Path], formats_at: FormatsAt = lambda path: ()) -> Found:
    """Finds the files named, and in the folders named, Markdown and the other formats given."""
    pages: dict[str, Path] = {}
    others: dict[str, Path] = {}
    for path in map(Path, paths):
        if not path.exists():
            raise PageError(f"{path}: no such file or folder")
        if path.is_dir():
            found = _search_folder(path, formats_at)
        else:
            require_format(path)
            found = Found([path])
        for kept, files in ((pages, found.pages), (others, found.passed_over)):
            for file in files:
                kept.setdefault(os.path.realpath(file), file)
    return Found(list(pages.values()), [file for key, file in others.items() if key not in pages])


def walk(root: Path) -> Iterator[tuple[Path, list[Path]]]:
    """Yields each folder that is searched, with its files that may be pages."""
    is_ignored = ignored_under(root)
    for top, folders, names in os.walk(root):
        folders[:] = [
            name
            for name in folders
            if name[0] != "." and name not in UNSEARCHED_FOLDERS
            if not is_ignored(Path(top, name), True)
        ]
        files = (Path(top, name) for name in names)
        pages = (file for file in files if format_of(file) or _UNREAD.fullmatch(file.name))
        yield Path(top), [page for page in pages if page.exists() and not is_ignored(page, False)]


def describe_passed_over(files: Iterable[Path]) -> str:
    return ", ".join(sorted({file.suffix.lower() for file in files}))


def _search_folder(root: Path, formats_at: FormatsAt) -> Found:
    found = Found()
    for file in sorted(file for _, files in walk(root) for file in files):
        own = format_of(file)
        is_wanted = own is MARKDOWN or (own is not None and own in formats_at(file))
        (found.pages if is_wanted else found.passed_over).append(file)
    if found.pages:
        return found
    if any(map(format_of, found.passed_over)):
        cause = "; name its other pages, or list their formats under `run-formats` in the settings"
        raise PageError(f"{root}: no Markdown files in this folder{cause}")
    others = describe_passed_over(found.passed_over)
    raise PageError(f"{root}: no pages in this folder" + (others and f" ({others} is not read)"))
