"""Compares a folder tree that the page shows with the folders that its commands have made."""

import posixpath

from runthrough.check.facts import ShownTree
from runthrough.check.files import Entry, Files, resolve
from runthrough.check.world import World
from runthrough.pages.model import Block, Line
from runthrough.plan import trees

_WILDCARDS = ("...", "<", "*", "{")
_NAMES_OFFERED = 8


def compare_tree(world: World, block: Block) -> None:
    files, root = world.files, trees.tree_of(block)
    path = root and resolve(root.name, world.shell.folder, windows=True)
    if not root or not path or not root.children or world.shell.container:
        return
    shown = ShownTree(block, [], [])
    world.trees.append(shown)
    if top := files.get(path) or files.same_name_elsewhere(path):

        def names_in(relative: str) -> list[str] | None:
            folder = files.get(f"{top.path}/{relative}")
            return [child.name for child in folder.children.values()] if folder else None

        for difference in trees.differences(root, names_in):
            _note(files, top, difference, shown)
    elif files.absence(path):
        # A root that no step made is wrong only if what it holds was made under another.
        folders = (f"{path}/{child.name}" for child in root.children if child.children)
        made = next(filter(None, map(files.same_name_elsewhere, folders)), None)
        if made and (parent := files.get(posixpath.dirname(made.path))) and parent.line:
            shown.extra.append((Line.at(root.span, root.name), parent, (parent,)))


def _note(files: Files, top: Entry, difference: trees.Difference, shown: ShownTree) -> None:
    """Keeps the part of a difference that no unknown command or file can explain."""
    folder = files.get(f"{top.path}/{difference.path}")
    if folder is None or not folder.line:
        return
    drawn = {files.fold(row.name) for row in difference.folder.children}
    undrawn = [entry for name, entry in folder.children.items() if name not in drawn]
    extra = []
    for row in difference.missing:
        # A model's files vary, but the folders in it are the drafts that were exported.
        is_draft = bool(row.children) and any(entry.model for entry in undrawn)
        absence = files.absence(f"{folder.path}/{row.name}", in_models=is_draft)
        is_pattern = any(mark in row.name for mark in _WILDCARDS)
        if absence and not absence.may_be_made_by and not is_pattern:
            extra.append((Line.at(row.span, row.name), folder, tuple(undrawn[-_NAMES_OFFERED:])))
    shown.extra.extend(extra)
    if folder.model and not extra:
        at = Line.at(difference.folder.span, difference.folder.name)
        unlisted = (entry for entry in undrawn if entry.name in difference.unlisted)
        is_whole = folder.model.lists_all_files
        shown.omitted.extend((at, entry) for entry in unlisted if is_whole or entry.model)
