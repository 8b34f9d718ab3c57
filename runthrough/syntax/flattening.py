"""Lists the simple commands of a tree in page order, and notes on each where it stands."""

from collections.abc import Iterator

from runthrough.pages.model import Shell
from runthrough.syntax.syntax import Body, Command, Compound

_ALWAYS_RUN = ("(", "{")
_HEADER_IS_A_COMMAND = ("for", "select", "case")


def simple_commands(
    body: Body, shell: Shell, conditional: bool = False, subshells: tuple[int, ...] = ()
) -> Iterator[Command]:
    has_subshells = shell is Shell.BASH
    for chain in body:
        is_job = has_subshells and chain[-1].operator == "&"
        around = (*subshells, chain[-1].operator_start) if is_job else subshells
        may_not_run = conditional
        for pipeline in chain:
            previous = None
            for node in pipeline.nodes:
                is_last = node is pipeline.nodes[-1]
                own = (*around, node.end) if has_subshells and not is_last else around
                terminator = pipeline.operator if is_last else "|"
                if isinstance(node, Command):
                    node.piped_from, node.terminator = previous, terminator
                    node.negated = pipeline.negated
                    yield _placed(node, may_not_run, own)
                    previous = node
                else:
                    yield from _inside(node, shell, may_not_run, own, terminator)
                    previous = None
            may_not_run = conditional or pipeline.operator == "||"


def _inside(
    node: Compound, shell: Shell, conditional: bool, subshells: tuple[int, ...], terminator: str
) -> Iterator[Command]:
    if node.header and node.keyword in _HEADER_IS_A_COMMAND:
        yield _placed(node.header, True, subshells)
    may_not_run = conditional or node.keyword not in _ALWAYS_RUN
    is_subshell = node.keyword == "(" and shell is Shell.BASH
    inner = (*subshells, node.start) if is_subshell else subshells
    bodies = sorted(filter(None, node.conditions + node.bodies), key=lambda body: body[0][0].start)
    commands = [c for body in bodies for c in simple_commands(body, shell, may_not_run, inner)]
    if commands and terminator and commands[-1].terminator in ("", ";"):
        commands[-1].terminator = terminator  # `(cd app; serve) &` starts `serve` as a job
    yield from commands
    if node.trailer:
        yield _placed(node.trailer, conditional, subshells)


def _placed(command: Command, conditional: bool, subshells: tuple[int, ...]) -> Command:
    command.conditional, command.subshells = conditional, subshells
    return command
