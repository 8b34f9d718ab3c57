"""What the readers have in common."""

from collections.abc import Sequence

from runthrough.programs.description import Description, Takes


def add_flag(
    description: Description, names: Sequence[str], takes: Takes, choices: Sequence[str] = ()
) -> str:
    """Adds a flag under its first long name, and returns that."""
    flag = next((name for name in names if name.startswith("--")), names[0])
    earlier = description.flags.get(flag)
    if earlier is None and choices:
        description.choices[flag] = tuple(choices)
    elif description.choices.get(flag) != tuple(choices):
        description.choices.pop(flag, None)
    # Subcommands may disagree on a flag, and then neither form is wrong.
    description.flags[flag] = takes if earlier in (None, takes) else Takes.OPTIONAL
    description.aliases.pop(flag, None)
    for name in names:
        if name not in description.flags:
            description.aliases[name] = flag
    return flag
