"""The command just after `git clone` is meant for the clone, but the page has not entered it.

Example:
      ```bash
      git clone https://example.com/acme/app.git
    + cd app
      git checkout v2
      ```
"""

import posixpath
import re
from collections.abc import Iterator
from itertools import pairwise

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.paths.absences import absent_uses
from runthrough.check.rules.registry import ERROR, Fault, system_rule
from runthrough.check.world import World
from runthrough.programs.messages import code

_NEEDS_A_PROJECT = re.compile(
    r"git (?:checkout|switch|submodule) "
    r"|(?:uv )?pip3? install (?:(?:-e )?[\"']?\.(?:$|[\s\[])|-r requirem)"
)


@system_rule(ERROR)
def clone_not_entered(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    if world.clones:
        yield from _stays_outside(analysis, world)
        yield from _enters_another_folder(world)


def _stays_outside(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    # An included file's commands all have one line of the page, so their own places are compared.
    clones = {(clone.span.path, clone.span.line): clone for clone in world.clones}
    for (block, first), (next_block, second) in pairwise(analysis.commands):
        clone = clones.get((first.span.path, first.span.end_line)) if first.name == "git" else None
        if clone is None or first.subshells != second.subshells:
            continue
        # After a gap, a command may be meant for readers who have a checkout already.
        is_adjacent = second.span.line - first.span.end_line in (0, 1)
        if block is not next_block or not is_adjacent:
            continue
        # A clone into a folder that the page names is a part of the project that is installed.
        target = first.words[-1].raw
        is_named = ":" not in target and posixpath.basename(target.rstrip("/")) == clone.name
        if target in (".", "./") or (is_named and second.name != "git"):
            continue
        if _NEEDS_A_PROJECT.match(" ".join(word.raw for word in second.words)):
            message = f"this runs outside the folder that line {first.line} clones into"
            yield Fault(second, message, first, f"enter {code(clone.name)} first")


def _enters_another_folder(world: World) -> Iterator[Fault]:
    clones = {(clone.span.path, clone.span.line): clone for clone in world.clones}
    for use in absent_uses(world):
        path, line = use.span.path, use.span.line
        clone = clones.get((path, line)) or clones.get((path, line - 1))
        if not (clone and use.enters and use.absence) or use.argument.text[0] in "~/.":
            continue
        is_own = world.checkout is not None and clone.path in world.checkout.clones
        is_beside = use.absence.parent.path == posixpath.dirname(clone.path)
        if is_beside and (is_own or not use.shipped):
            made = f"line {clone.line} clones into {code(clone.name)}"
            message = f"no step made {code(use.argument.text)}: {made}"
            yield Fault(use, message, clone, f"start the path with {code(clone.name)}")
