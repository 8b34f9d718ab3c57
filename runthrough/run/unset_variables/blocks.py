"""Finds which variables a block sets, and which it reads without having set them."""

from collections.abc import Sequence

from runthrough.pages.model import Line, Shell
from runthrough.run.unset_variables.mention import Mention
from runthrough.run.unset_variables.python import mentions_in_python
from runthrough.run.unset_variables.shells import mentions_in_shell


def mentions_in(lines: Sequence[Line], shell: Shell | None) -> list[Mention]:
    """The lines are Python if there is no shell. A read after the block's own set is left out."""
    found, own = [], set()
    for mention in mentions_in_shell(lines, shell) if shell else mentions_in_python(lines):
        name = mention.name.upper() if shell in (Shell.CMD, Shell.POWERSHELL) else mention.name
        if mention.sets or (name, mention.scope) not in own:
            found.append(mention)
        if mention.sets:
            own.add((name, mention.scope))
    return found
