"""Rules about slips of the finger in the commands of described programs."""

import re
from collections.abc import Iterator

from runthrough.findings import Edit
from runthrough.rules.registry import Fault, code, route_rule, rule
from runthrough.shells.guessing import program_name
from runthrough.simulation.analysis import PageAnalysis
from runthrough.simulation.world import World
from runthrough.spelling import near_miss


@rule("shell")
def misspelt_flag(analysis: PageAnalysis) -> Iterator[Fault]:
    """A flag is a near miss of one that the program has.

    Other projects' flags change between versions, so a wholly unknown flag is an error only for a
    program whose description is marked `complete`.

    Example:
          ```bash
        - ovms --rest-port 8000 --config_path config.json
        + ovms --rest_port 8000 --config_path config.json
          ```
    """
    for invocation, option in analysis.options:
        description = invocation.description
        message = f"{description.name} has no flag {code(option.written)}"
        if option.misspelt:
            written = option.written.partition(".")[0] if option.key else option.written
            meant = near_miss(written, [*description.flags, *description.aliases]) or option.flag
            edit = Edit(option.word.word.span_of(written), meant)
            yield Fault(option.line, message, fix=f"write {code(meant)}", edit=edit)
        elif option.takes is None and description.complete:
            yield Fault(option.line, message, fix=f"see `{description.name} --help`")


@route_rule("shell")
def misspelt_program(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A command is a near miss of a described program, and has that program's flags.

    Example:
          ```bash
        - vllm server acme/chat --port 9000
        + vllm serve acme/chat --port 9000
          ```
    """
    for arguments in world.unknown_commands:
        texts = [program_name(argument.text) for argument in arguments[:3]]
        flags = {argument.text.partition("=")[0] for argument in arguments}
        for command, description in world.catalog.commands.items() if len(arguments) > 1 else ():
            written, meant = " ".join(texts[: len(command)]), " ".join(command)
            is_stuck = written.startswith(f"{meant}--")
            is_near = near_miss(written, [meant]) and not flags.isdisjoint(description.flags)
            if is_stuck or (is_near and not world.files.by_name.get(texts[0])):
                message = f"{code(written)} is not a known command, but {code(meant)} is"
                yield Fault(arguments[0].line, message, fix=f"write {code(meant)}")


@rule("shell")
def run_together(analysis: PageAnalysis) -> Iterator[Fault]:
    """The space between two words is missing.

    Example:
          ```bash
        - vllm serve acme/chat --port9000
        + vllm serve acme/chat --port 9000
          ```
    """
    for invocation in analysis.invocations:
        for word, first, second in invocation.run_together:
            line = word.word.line_of(second)
            yield Fault(
                line,
                f"{code(first)} and {code(second)} run together as one word",
                fix="put a space between them",
                edit=Edit(word.word.span_of(first + second), f"{first} {second}"),
            )
        for argument in invocation.positionals:
            if re.match(r"\\ +-", argument.word.raw) or argument.word.raw == "\\ ":
                message = "a `\\` in the middle of the line makes the space after it an argument"
                yield Fault(argument.line, message, fix="break the line there, or remove it")
