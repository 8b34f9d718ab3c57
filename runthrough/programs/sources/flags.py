"""What the readers have in common."""

from collections.abc import Sequence

from runthrough.programs.program import Names, Program, Takes


def add_flag(
    program: Program, names: Sequence[str], takes: Takes, choices: Sequence[str] = ()
) -> str:
    """Adds a flag under its first long name, and returns that."""
    flag = next((name for name in names if name.startswith("--")), names[0])
    earlier = program.flags.get(flag)
    if earlier is None and choices:
        program.choices[flag] = Names(choices)
    elif program.choices.get(flag) != tuple(choices):
        program.choices.pop(flag, None)
    # Subcommands may disagree on a flag, and then neither form is wrong.
    program.flags[flag] = takes if earlier in (None, takes) else Takes.OPTIONAL
    program.aliases.pop(flag, None)
    for name in names:
        if name not in program.flags:
            program.aliases[name] = flag
    return flag
