"""What can still be compared, when stand-ins made the output or the folders."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from runthrough.pages.model import Line
from runthrough.running.folders import tree_differences
from runthrough.running.outputs import WILDCARD, is_json, parse_json, text_matches
from runthrough.running.results import NotCompared
from runthrough.standins.placeholders import clone_around
from runthrough.standins.programs.models import model_in
from runthrough.walkthrough.trees import Entry


def name_fault(shown: str, printed: list[str]) -> str | None:
    """Of a stand-in's answer, only the models' names are the real server's too."""
    real = next(filter(is_json, map(parse_json, printed)), None)
    claimed, served = list(_names_in(parse_json(shown))), list(_names_in(real))
    if not claimed or not served:
        raise NotCompared("a stand-in's words are not compared")
    for name in claimed:
        if not any(text_matches(name, other) for other in served):
            others = ", ".join(f"`{other}`" for other in served)
            return f"the page shows the model `{name}`, but the server answers with {others}"
    return None


def _names_in(value: Any) -> Iterator[str]:
    if not isinstance(value, dict):
        return
    name = value.get("id" if value.get("object") == "model" else "model")
    if isinstance(name, str):
        yield name
    for key, inner in value.items():
        if isinstance(inner, dict) and "model_version_status" in inner:
            yield key
        for item in inner if key == "data" and isinstance(inner, list) else ():
            yield from _names_in(item)


def partial_tree_faults(shown: Entry, folder: Path) -> Iterator[Line]:
    """The tree may leave anything out, and show files that only the real program would leave."""
    return tree_differences(_knowable(shown, folder), folder)


def _knowable(shown: Entry, folder: Path) -> Entry:
    model = model_in(folder)
    children = [Entry(WILDCARD, shown.line)]
    for child in shown.children:
        path = folder / child.name
        may_hold_it = model and not model.lists_all_files and not child.children
        if path.exists() or not (may_hold_it or clone_around(folder)):
            children.append(_knowable(child, path) if child.children else child)
    return Entry(shown.name, shown.line, children)
