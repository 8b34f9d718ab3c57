"""An `ignore` or `ignore-page` comment silences nothing, and would hide the next real fault.

A comment is reported only for a rule that is selected, and not for one that has been retired.

Example:
    - <!-- runthrough: ignore misspelt-flag our fork has it -->
      ```bash
      vllm serve acme/chat --port 8000
      ```
"""

from collections import Counter
from collections.abc import Collection, Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.ignoring import Ignores
from runthrough.check.rules.registry import WARNING, Fault, page_rule

_NAME = "unused-ignore"


@page_rule(WARNING)
def unused_ignore(analysis: PageAnalysis) -> list[Fault]:
    """`check_page` calls `unused_comments` instead, once every other rule has been asked."""
    return []


def unused_comments(
    analysis: PageAnalysis, ignores: Ignores, asked: Collection[str]
) -> Iterator[Fault]:
    # A real program may have overruled a finding for which a plain check still needs the comment.
    judged = [verdict.launch.command.line for verdict in analysis.verdicts]
    names_in = Counter(ignore.directive for ignore in ignores.all)
    for ignore in ignores.all:
        comment, name, lines = ignore
        if name not in asked or name == _NAME or ignore in ignores.used:
            continue
        if not any(line in lines for line in judged) and not ignores.covers(_NAME, [comment.line]):
            fix = f"remove `{name}`" if names_in[comment] > 1 else "remove the comment"
            yield Fault(
                comment, f"there is no `{name}` finding for this comment to ignore", fix=fix
            )
