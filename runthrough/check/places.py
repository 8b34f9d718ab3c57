"""Where the reader types: on their own machine, in a container, or on some other machine."""

import re

from runthrough.check.containers import shell_in
from runthrough.check.world import World
from runthrough.pages.model import Block
from runthrough.programs.arguments import Argument
from runthrough.syntax.guessing import UNIX_SHELLS, program_name

_BACK_ON_HOST = re.compile(
    r"\b(?:another|new|separate|second|different|other) (?:\w+ )?(?:terminal|shell|window|tab)"
    r"|\b(?:on|from|to) (?:the|your) (?:host|laptop|(?:own|local) machine)"
    r"|\b(?:outside|exit|leave)(?: of)? (?:the )?(?:docker|container)",
    re.IGNORECASE,
)
_HOST_HEADING = re.compile(r"bare.?metal|\bhost\b|without (?:docker|a container)", re.IGNORECASE)
_INSIDE = re.compile(
    r"(?:^|[.!] |\b(?:terminal|shell|run|commands?|following|this|then|now),? )(?:from |once )?"
    r"(?:in|inside|within) (?:of )?(?:the|this|your) (?:\w+ )?(?:container|pod)\b",
    re.IGNORECASE,
)


def follow_text(world: World, block: Block) -> None:
    """Moves the reader to where the words above a block say that they are."""
    if world.containers and any(_INSIDE.search(prose.text) for prose in block.lead_in[-1:]):
        if len(world.terminal) == 1:
            world.containers[-1].has_own_files = True
            world.terminal.append(shell_in(world.containers[-1]))
    elif container := world.shell.container:
        since = (s.title for s in block.section.lineage() if s.line > container.invocation.line)
        said = (prose.text for prose in block.lead_in)
        if any(map(_BACK_ON_HOST.search, said)) or any(map(_HOST_HEADING.search, since)):
            del world.terminal[1:]


def logs_in_elsewhere(arguments: list[Argument]) -> bool:
    """`ssh gpu`, `kubectl exec -it dev -- bash`, `apptainer shell dev.sif`."""
    first, *rest = (argument.text for argument in arguments)
    if first == "ssh":
        return not {"-N", "-f"} & set(rest) and not any(" " in word for word in rest)
    if first in ("docker", "podman") and rest[:1] != ["compose"]:
        return False  # its containers are followed
    asks_for_shell = bool(rest) and program_name(rest[-1]) in UNIX_SHELLS
    return rest[:1] == ["shell"] or (asks_for_shell and not {"exec", "run"}.isdisjoint(rest))
