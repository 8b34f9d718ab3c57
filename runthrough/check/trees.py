"""Folder trees shown on a page, compared with the folders that its commands have made."""

from fnmatch import fnmatchcase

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
    if folder := files.get(path) or files.same_name_elsewhere(path):
        _compare(files, root, folder, shown)
    elif files.absence(path):
        # A root that no step made is suspect only if what it holds was made under another.
        twins = (
            files.same_name_elsewhere(f"{path}/{child.name}")
            for child in root.children
            if child.children
        )
        same_name_elsewhere = next(filter(None, twins), None)
        parent = (
            files.get(same_name_elsewhere.path.rpartition("/")[0]) if same_name_elsewhere else None
        )
        if parent and parent.line:
            shown.extra.append((Line.at(root.span, root.name), parent, (parent,)))
    world.trees.append(shown)


def _compare(files: Files, root: trees.Entry, folder: Entry, shown: ShownTree) -> None:
    pending = [(root, folder)]
    while pending:
        node, entry = pending.pop()
        names = {files.fold(child.name) for child in node.children}
        unshown = [child for key, child in entry.children.items() if key not in names]
        patterns = {name for name in names if any(mark in name for mark in _WILDCARDS)}
        differences = len(shown.extra)
        for child in node.children:
            path = f"{entry.path}/{child.name}"
            if found := files.get(path):
                pending.append((child, found))
            elif files.fold(child.name) not in patterns and entry.line:
                # A model's files vary, but the folders in it are the drafts that were exported.
                is_draft = bool(child.children) and any(other.model for other in unshown)
                absence = files.absence(path, in_models=is_draft)
                if absence and not absence.may_be_made_by:
                    instead = tuple(unshown[-_NAMES_OFFERED:])
                    shown.extra.append((Line.at(child.span, child.name), entry, instead))
        if entry.model and node.children and len(shown.extra) == differences:
            shown.omitted.extend(
                (Line.at(node.span, node.name), other)
                for other in unshown
                if entry.model.lists_all_files or other.model
                if not any(fnmatchcase(other.name, p.replace("...", "*")) for p in patterns)
            )
