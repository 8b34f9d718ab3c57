"""Comparing the folder tree that a page shows with the disk."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from runthrough.pages.model import Line
from runthrough.plan.trees import Entry
from runthrough.run.outputs.matching import WILDCARD


def tree_differences(shown: Entry, folder: Path, path: str = "") -> Iterator[Line]:
    """A folder drawn without children may hold anything; one drawn with them, nothing else."""
    path = path or shown.name
    if not folder.is_dir():
        fault = "is a file" if folder.exists() else "does not exist"
        yield Line(shown.line, f"the tree shows the folder `{path}`, which {fault}")
        return
    names = sorted(entry.name for entry in folder.iterdir())
    unlisted = [name for name in visible(folder) if not _entries_for(name, shown)]
    for child in shown.children:
        if child.name == WILDCARD:
            continue
        found = _matches(child, folder, names)
        if not found:
            beside = f" (it has {_listed(unlisted)} instead)" if unlisted else ""
            yield Line(child.line, f"the tree shows `{child.name}`, which `{path}` lacks{beside}")
        elif child.children:
            yield from tree_differences(child, folder / found[0], f"{path}/{found[0]}")
    if unlisted:
        yield Line(shown.line, f"`{path}` also holds {_listed(unlisted)}, which the tree omits")


def redraw(shown: Entry, folder: Path, indent: str = "") -> list[str]:
    """The rows under `shown` as on disk, keeping its order, depth, wildcards and remarks."""
    names = sorted(entry.name for entry in folder.iterdir())
    kept = [c for c in shown.children if c.name == WILDCARD or _matches(c, folder, names)]
    added = [Entry(name, 0) for name in visible(folder) if not _entries_for(name, shown)]
    rows = []
    for child in (children := kept + added):
        is_last = child is children[-1]
        rows.append(indent + ("└── " if is_last else "├── ") + child.name + child.remark)
        if child.children and (inner := folder / _matches(child, folder, names)[0]).is_dir():
            rows += redraw(child, inner, indent + ("    " if is_last else "│   "))
    return rows


def visible(folder: Path) -> list[str]:
    """What `tree` lists."""
    return sorted(entry.name for entry in folder.iterdir() if not entry.name.startswith("."))


def _matches(entry: Entry, folder: Path, names: list[str]) -> list[str]:
    if "/" in entry.name:  # `org/model` on one row
        return [entry.name] if (folder / entry.name).exists() else []
    return [name for name in names if _stands_for(entry.name, name)]


def _entries_for(name: str, parent: Entry) -> list[Entry]:
    return [child for child in parent.children if _stands_for(child.name.split("/")[0], name)]


def _stands_for(shown: str, name: str) -> bool:
    return fnmatchcase(name, shown.replace("[", "[[]").replace(WILDCARD, "*"))


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(f"`{name}`" for name in names[:5]) + more
