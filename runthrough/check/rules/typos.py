"""Rules about typos in the commands of described programs."""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.evidence import flag_slips, glued_values
from runthrough.check.rules.own_programs import flags_not_in_code, subcommands_not_in_code
from runthrough.check.rules.registry import Fault, refusals, route_rule
from runthrough.check.world import World
from runthrough.programs.arguments import Argument
from runthrough.programs.messages import code
from runthrough.programs.tools import tool_meant
from runthrough.syntax.guessing import program_name


@route_rule("shell")
def misspelt_flag(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A flag looks like a typo of one that the program has.

    Flags change between versions, so a completely unknown flag is an error in only two cases: the
    program's description is marked `complete`, or the program is a script in the repository whose
    source lists all of its flags.

    For a program with no description, `check` compares the flag with the page's usage text and its
    other calls of that program. A flag of the project's own program is a warning if it appears
    nowhere in the repository's code.

    Example:
          ```bash
        - ovms --rest-port 8000 --config_path config.json
        + ovms --rest_port 8000 --config_path config.json
          ```
    """
    yield from refusals(world, "misspelt-flag")
    yield from flag_slips(analysis, world)
    yield from flags_not_in_code(world)


@route_rule("shell")
def misspelt_program(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A command looks like a typo of a known program or subcommand.

    A subcommand of the project's own program is a warning if it appears nowhere in the repository's
    code.

    Example:
          ```bash
        - vllm server acme/chat --port 9000
        + vllm serve acme/chat --port 9000
          ```
    """
    yield from refusals(world, "misspelt-program")
    yield from subcommands_not_in_code(world)
    for arguments in world.unknown_commands:
        if tool := tool_meant(arguments):
            message = f"{code(arguments[0].text)} is not a known command, but {code(tool)} is"
            yield Fault.at(arguments[0], message, fix=f"write {code(tool)}")
        if _is_lone_address(analysis, arguments):
            message = "this address stands where a command should"
            yield Fault.at(arguments[0], message, fix="put its command before it", certain=False)
        texts = [program_name(argument.text) for argument in arguments[:3]]
        if (
            any(each.text[:1] == "-" or "--" in each.text for each in arguments)
            and len(arguments) > 1
            and arguments[0].text[:1] != "."
            and (found := world.catalog.command_meant(texts))
        ):
            written, meant, description = found
            flags = {argument.text.partition("=")[0] for argument in arguments}
            # Where the page made the script, its path is what is wrong.
            is_own = not world.files.by_name.keys().isdisjoint((texts[0], meant))
            is_near = not flags.isdisjoint(description.flags) and not is_own
            if is_near or written.startswith(f"{meant}--"):
                message = f"{code(written)} is not a known command, but {code(meant)} is"
                span = arguments[0].span.to(arguments[: len(written.split())][-1].span)
                yield Fault.at(span, message, fix=f"write {code(meant)}")


def _is_lone_address(analysis: PageAnalysis, arguments: list[Argument]) -> bool:
    """Of a file to fetch, in a block that has commands too."""
    block = analysis.block_at(arguments[0].line)
    is_file = re.fullmatch(r"https?://\S+\.(?:whl|zip|gz|git|sh)", arguments[0].text)
    return bool(is_file and block and block.is_commands and "install" in block.text)


@route_rule("shell")
def run_together(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """The space between two words is missing.

    Example:
          ```bash
        - vllm serve acme/chat --port9000
        + vllm serve acme/chat --port 9000
          ```
    """
    yield from refusals(world, "run-together")
    yield from glued_values(analysis, world)
