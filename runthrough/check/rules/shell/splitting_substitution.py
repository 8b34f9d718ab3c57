"""A command substitution may print several words where only one is expected.

It works on the author's machine, where the pattern matches only one file.

Example:
      ```bash
    - docker run --group-add $(stat -c %g /dev/dri/render*) acme/app
    + docker run --group-add $(stat -c %g /dev/dri/render* | head -n 1) acme/app
      ```
"""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.registry import WARNING, Fault, page_rule
from runthrough.programs.messages import code

_LISTS_FILES = re.compile(
    r"(--[\w-]{1,40})[= ]\"?\$\(((?:stat|ls|find|echo)\s[^|()]{0,200}[^\s'\"|()]\*[^|()]{0,40})\)"
)


@page_rule(WARNING)
def splitting_substitution(analysis: PageAnalysis) -> Iterator[Fault]:
    """The text may also offer such an option for the reader to add."""
    lines = [line for prose in analysis.page.prose if "$(" in prose.text for line in prose.lines]
    lines += (line for block, _ in analysis.scripts for line in block.lines if "$(" in line.text)
    for line in lines:
        for flag, inner in _LISTS_FILES.findall(line.text.partition("# ")[0]):
            message = f"{code(inner)} prints a word for each file, but {code(flag)} takes one"
            yield Fault(line.span_of(inner), message, fix="keep the first, with `| head -n 1`")
