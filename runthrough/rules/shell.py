"""Rules about continuations and quotes."""

import re
from bisect import bisect_left
from collections.abc import Iterator

from runthrough.findings import Edit
from runthrough.pages.model import Block, Shell
from runthrough.rules.registry import Fault, code, rule
from runthrough.shells.syntax import CONTINUATIONS, ProblemKind, Script, SyntaxProblem
from runthrough.simulation.analysis import PageAnalysis

_OFFERS_OPTIONS = re.compile(
    r"\b(?:add|append|pass|flag|option|argument|param|includ|use\b|set|with\b|replac|specif|enabl"
    r"|config)",
    re.IGNORECASE,
)
_UNBOUNDED_LIST = re.compile(
    r"(--[\w-]{1,40})[= ]\"?\$\(((?:stat|ls|find|echo)\s[^|()]{0,200}[^\s'\"|()]\*[^|()]{0,40})\)"
)
_VERSION = re.compile(r"=\d|\d[\d.]*$")


def _problems(
    analysis: PageAnalysis, *kinds: ProblemKind
) -> Iterator[tuple[Block, Script, SyntaxProblem]]:
    for block, script in analysis.scripts:
        for problem in script.problems:
            if problem.kind in kinds:
                yield block, script, problem


@rule("shell")
def missing_continuation(analysis: PageAnalysis) -> Iterator[Fault]:
    r"""A command ends where its next line shows that it was meant to go on.

    The first half runs without its last options, and the second half is not a command. A blank
    line or a comment in the middle of a command ends it too.

    Example:
          ```bash
        - vllm serve acme/chat
        + vllm serve acme/chat \
            --port 9000
          ```
    """
    for _, script, problem in _problems(analysis, ProblemKind.MISSING_CONTINUATION):
        mark = CONTINUATIONS[script.shell]
        stranded = f"so line {problem.other_line} runs as a command of its own"
        if problem.text:
            message = f"this {problem.text} ends the command, {stranded}"
            yield Fault(
                problem.line, message, problem.other_line, f"move the {problem.text} out of it"
            )
            continue
        has_comment = any(comment.number == problem.line for comment in script.comments)
        is_adjacent = problem.other_line == problem.line + 1 and not has_comment
        yield Fault(
            problem.line,
            f"this line does not end in {code(mark)}, {stranded}",
            problem.other_line,
            f"end the line with {code(mark)}",
            edit=Edit(problem.line, "", f" {mark}", at_end=True) if is_adjacent else None,
        )


@rule("shell")
def wrong_continuation(analysis: PageAnalysis) -> Iterator[Fault]:
    r"""A line is continued with another shell's mark.

    bash continues with a backslash, cmd with a caret, and PowerShell with a backtick.

    Example:
          ```bat
        - vllm serve acme/chat \
        + vllm serve acme/chat ^
            --port 9000
          ```
    """
    for block, script, problem in _problems(analysis, ProblemKind.WRONG_CONTINUATION):
        mark = CONTINUATIONS[script.shell]
        yield Fault(
            problem.line,
            f"this line ends in {code(problem.text)}, but {script.shell} "
            f"continues with {code(mark)}",
            block.line,
            f"end the line with {code(mark)}",
            edit=Edit(problem.line, problem.text, mark, at_end=True),
        )


@rule("shell")
def space_after_continuation(analysis: PageAnalysis) -> Iterator[Fault]:
    r"""A space or a comment follows a continuation mark.

    The mark then escapes the space, and the command ends on that line.

    Example:
          ```bash
        - vllm serve acme/chat \ # the port comes next
        + vllm serve acme/chat \
            --port 9000
          ```
    """
    for _, _, problem in _problems(analysis, ProblemKind.SPACE_AFTER_CONTINUATION):
        mark, what = problem.text[0], "comment" if "#" in problem.text else "space"
        yield Fault(
            problem.line,
            f"a {what} follows {code(mark)}, so the command ends here",
            fix=f"make {code(mark)} the last character of the line",
            edit=Edit(problem.line, mark, mark, at_end=True) if what == "space" else None,
        )


@rule("shell")
def dangling_continuation(analysis: PageAnalysis) -> Iterator[Fault]:
    r"""A command is continued, but nothing of it follows.

    At the end of a block, the shell waits for more. Before another command, it joins the two.

    Example:
          ```bash
        - vllm serve acme/chat --port 9000 \
        + vllm serve acme/chat --port 9000
          ```
    """
    for _, _, problem in _problems(
        analysis, ProblemKind.DANGLING_CONTINUATION, ProblemKind.SPARE_CONTINUATION
    ):
        effect = "the block ends, so the shell waits for more"
        if problem.other_line:
            effect = (
                f"line {problem.other_line} is another command, and becomes this one's arguments"
            )
        yield Fault(
            problem.line,
            f"this line ends in {code(problem.text)}, but {effect}",
            problem.other_line,
            f"remove the {code(problem.text)}",
            edit=Edit(problem.line, problem.text, "", at_end=True),
        )


@rule("shell")
def stranded_options(analysis: PageAnalysis) -> Iterator[Fault]:
    """A line holds options that belong to no command.

    A block of options alone is fine when the text before it says to add them to something.

    Example:
          Start the server:

          ```bash
        - --port 9000 --max-model-len 4096
        + vllm serve acme/chat --port 9000 --max-model-len 4096
          ```
    """
    for block, script, problem in _problems(analysis, ProblemKind.STRANDED_OPTIONS):
        is_run = analysis.is_walkthrough and not block.directive("skip")
        follows_command = problem.other_line is not None and script.commands[0].name[:1] != "-"
        above = script.comments[: bisect_left(script.comments, (problem.line,))][-1:]
        said = [comment.text for comment in above if comment.number == problem.line - 1]
        is_sure = is_run or (follows_command and not said)
        said += [] if follows_command else [prose.text for prose in block.lead_in[-2:]]
        # Many such lines are a list of options, and no command at all.
        if is_sure or (len(script.problems) < 4 and not _OFFERS_OPTIONS.search(" ".join(said))):
            message = f"this line starts with {code(problem.text)}, and is part of no command"
            yield Fault(
                problem.line, message, problem.other_line, "join it to its command", certain=is_sure
            )


@rule("shell")
def unclosed_quote(analysis: PageAnalysis) -> Iterator[Fault]:
    """A quote, backtick, substitution or here-document is never closed.

    Example:
          ```bash
        - export MODELS="$HOME/models
        + export MODELS="$HOME/models"
          mkdir -p "$MODELS"
          ```
    """
    for _, script, problem in _problems(analysis, ProblemKind.UNCLOSED):
        effect = "swallows what follows" if script.shell is not Shell.CMD else "takes in the line"
        message = f"a {code(problem.text)} is never closed, and {effect}"
        yield Fault(problem.line, message, problem.other_line, "close it, or remove it")


@rule("shell")
def unquoted_requirement(analysis: PageAnalysis) -> Iterator[Fault]:
    """A version bound is not quoted, so the shell takes it for a redirection.

    With `>`, any version is installed, and the output goes to an oddly named file. With `<`, the
    command fails.

    Example:
          ```bash
        - pip install requests>=2.32
        + pip install "requests>=2.32"
          ```
    """
    for _, script in analysis.scripts:
        for command in script.commands if script.shell is not Shell.POWERSHELL else ():
            for operator, target in command.redirections:
                is_bound = operator in ("<", ">") and _VERSION.match(target.raw)
                if is_bound and "install" in [word.raw for word in command.words[:5]]:
                    message = f"the shell reads {code(operator + target.raw)} as a redirection"
                    fix = "put the requirement in double quotes"
                    yield Fault(target.line, message, fix=fix, certain=operator == "<")


@rule("shell")
def splitting_substitution(analysis: PageAnalysis) -> Iterator[Fault]:
    """A substitution that may print several words stands where one is wanted.

    It works on the author's machine, where the pattern matches one file.

    Example:
          ```bash
        - docker run --group-add $(stat -c %g /dev/dri/render*) acme/app
        + docker run --group-add $(stat -c %g /dev/dri/render* | head -n 1) acme/app
          ```
    """
    texts = [line for prose in analysis.page.prose for line in prose.lines]
    for block, script in analysis.scripts:
        commented = {comment.number for comment in script.comments}
        texts += [line for line in block.lines if line.number not in commented]
    for number, text in texts:
        for flag, inner in _UNBOUNDED_LIST.findall(text) if "$(" in text else ():
            message = f"{code(inner)} prints a word for each file, but {code(flag)} takes one"
            yield Fault(number, message, fix="keep the first, with `| head -n 1`")
