"""A quote, backtick, substitution or here-document is never closed.

Example:
      ```bash
    - export MODELS="$HOME/models
    + export MODELS="$HOME/models"
      mkdir -p "$MODELS"
      ```
"""

from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.page.broken_fence import swallows_text
from runthrough.check.rules.registry import ERROR, Fault, page_rule
from runthrough.check.rules.shell.problems import problems
from runthrough.pages.model import Shell
from runthrough.programs.messages import code
from runthrough.syntax.syntax import ProblemKind


@page_rule(ERROR)
def unclosed_quote(analysis: PageAnalysis) -> Iterator[Fault]:
    for block, script, problem in problems(analysis, ProblemKind.UNCLOSED):
        if not swallows_text(block):
            effect = "takes in the line" if script.shell is Shell.CMD else "swallows what follows"
            message = f"a {code(problem.text)} is never closed, and {effect}"
            yield Fault(problem, message, problem.other, "close it, or remove it")
