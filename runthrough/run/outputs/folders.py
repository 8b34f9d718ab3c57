"""Comparing the folder tree that a page shows with the disk."""

from collections.abc import Iterator
from pathlib import Path

from runthrough.pages.model import Line
from runthrough.plan.trees import Entry, differences
from runthrough.run.outputs.matching import WILDCARD


def tree_differences(shown: Entry, folder: Path) -> Iterator[Line]:
    """Yields a message for each difference, at its line of the page."""

    def names_in(path: str) -> list[str] | None:
        return _names_in(folder / path) if (folder / path).is_dir() else None

    if not folder.is_dir():
        fault = "is a file" if folder.exists() else "does not exist"
        yield Line(shown.line, f"the tree shows the folder `{shown.name}`, which {fault}")
    for drawn, path, missing, unlisted in differences(shown, names_in):
        name = f"{shown.name}/{path}" if path else shown.name
        instead = f" (it has {_listed(unlisted)} instead)" if unlisted else ""
        for entry in missing:
            yield Line(entry.line, f"the tree shows `{entry.name}`, which `{name}` lacks{instead}")
        if unlisted:
            yield Line(drawn.line, f"`{name}` also holds {_listed(unlisted)}, which the tree omits")


def redraw(shown: Entry, folder: Path, indent: str = "") -> list[str]:
    """Returns the rows under `shown` as on disk, with its order, depth, wildcards and remarks."""
    kept = [each for each in shown.children if each.name == WILDCARD or _find(each, folder)]
    visible = (name for name in _names_in(folder) if not name.startswith("."))
    added = [Entry(name, 0) for name in visible if not any(each.matches(name) for each in kept)]
    children, rows = kept + added, []
    for child in children:
        is_last = child is children[-1]
        rows.append(indent + ("└── " if is_last else "├── ") + child.name + child.remark)
        if child.children and (inner := _find(child, folder)) and inner.is_dir():
            rows += redraw(child, inner, indent + ("    " if is_last else "│   "))
    return rows


def _names_in(folder: Path) -> list[str]:
    return sorted(entry.name for entry in folder.iterdir())


def _find(entry: Entry, folder: Path) -> Path | None:
    if "/" in entry.name:  # `org/model` on one row
        return folder / entry.name if (folder / entry.name).exists() else None
    return next((folder / name for name in _names_in(folder) if entry.matches(name)), None)


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(f"`{name}`" for name in names[:5]) + more
