r"""A space or a comment follows a continuation character.

The character then escapes the space instead of the line break, so the command ends on that line.

Example:
      ```bash
    - vllm serve acme/chat \ # the port comes next
    + vllm serve acme/chat \
        --port 9000
      ```
"""

from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.registry import ERROR, Fault, page_rule
from runthrough.check.rules.shell.problems import command_of, problems, surely_goes_on
from runthrough.findings import Edit
from runthrough.programs.messages import code
from runthrough.syntax.syntax import ProblemKind


@page_rule(ERROR)
def space_after_continuation(analysis: PageAnalysis) -> Iterator[Fault]:
    for block, script, problem in problems(analysis, ProblemKind.SPACE_AFTER_CONTINUATION):
        if (command := command_of(script, problem)) and command.name.startswith("-"):
            continue  # It is a list of options, and no command.
        mark, what = problem.text[0], "comment" if "#" in problem.text else "space"
        can_fix = what == "space" and surely_goes_on(block, script, problem)
        yield Fault(
            problem,
            f"a {what} follows {code(mark)}, so the command ends here",
            fix=f"make {code(mark)} the last character of the line",
            edit=Edit(problem.span, mark) if can_fix else None,
        )
