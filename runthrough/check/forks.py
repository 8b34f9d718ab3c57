"""A route's World, taken from its system's where the steps that it leaves out change nothing."""

from collections.abc import Container, Iterable
from dataclasses import replace
from typing import TypeVar

from runthrough.check.world import World

T = TypeVar("T")


def fork(world: World, left_out: Container[int]) -> World | None:
    """The World without what these lines did. None if any other line may have felt them."""
    builds_on = any(needed in left_out and line not in left_out for line, needed in world.needs)
    uses = [use for use in world.uses if use.line not in left_out]
    servers = [server for server in world.servers if server.line not in left_out]
    # A path that is missing is explained by whatever else was made.
    is_missing = any(use.absence or use.path is None for use in uses)
    if builds_on or is_missing or any(server.stopped_at in left_out for server in servers):
        return None

    def kept(facts: Iterable[T], lines: Iterable[int]) -> list[T]:
        return [fact for fact, line in zip(facts, lines, strict=True) if line not in left_out]

    references = kept(world.references, (each.argument.line for each in world.references))
    if references or any(tree.block.line not in left_out for tree in world.trees):
        return None
    return replace(
        world,
        uses=uses,
        servers=servers,
        requests=[
            replace(request, servers=tuple(s for s in request.servers if s.line not in left_out))
            for request in world.requests
            if request.start_line not in left_out
        ],
        deployments=kept(world.deployments, (each.call.line for each in world.deployments)),
        references=[],
        trees=[],
        refusals=kept(world.refusals, (each.effect.at.span.page_line for each in world.refusals)),
        json_texts=kept(world.json_texts, (each.command.line for each in world.json_texts)),
        unset=kept(world.unset, (each.command.line for each in world.unset)),
        unknown_commands=kept(world.unknown_commands, (a[0].line for a in world.unknown_commands)),
    )
