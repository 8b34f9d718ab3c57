"""Rules about continuations and quotes."""

import re
from bisect import bisect_left
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.registry import Fault, rule
from runthrough.findings import Edit
from runthrough.pages.model import Block, Shell
from runthrough.pages.spans import Span
from runthrough.programs.messages import code
from runthrough.syntax.intent import OPTION
from runthrough.syntax.syntax import CONTINUATIONS, Command, ProblemKind, Script, SyntaxProblem

_OFFERS_OPTIONS = re.compile(
    r"\b(?:add|append|pass|flag|option|argument|param|includ|use\b|set|with\b|replac|specif|enabl"
    r"|config|paste|insert|put\b|extra|chang|switch)",
    re.IGNORECASE,
)
_SAYS_RUN = re.compile(r"\b(?:run|start|launch|serve|deploy|execute)", re.IGNORECASE)
_UNBOUNDED_LIST = re.compile(
    r"(--[\w-]{1,40})[= ]\"?\$\(((?:stat|ls|find|echo)\s[^|()]{0,200}[^\s'\"|()]\*[^|()]{0,40})\)"
)
_ANNOUNCES_PART = re.compile(
    r"\b(?:fragment|snippet|excerpt|prefix|prepend|(?:starts|begins) with|(?:start|begin) with:"
    r"|(?:start|beginning|part) of (?:\S+ ){0,4}(?:command|line)"
    r"|(?:first|last) (?:\w+ )?(?:lines?|part|half)"
    r"|(?:add|append|insert)\b[^.]{0,80}\b(?:in)?to (?:\S+ ){0,4}(?:command|line))",
    re.IGNORECASE,
)
_STARTS_NO_COMMAND = re.compile(rf"\s*(?:{OPTION.pattern}|(?:\|\|?|&&)\s|['\"]?https?://)")
_ELLIPSES = frozenset(("...", "\u2026"))
_ZSH = re.compile(r"\b(?:zsh|mac ?(?:os)?|os ?x|apple silicon)\b", re.IGNORECASE)
_VERSION = re.compile(r"=\d|\d[\d.]*$")


def _problems(
    analysis: PageAnalysis, *kinds: ProblemKind
) -> Iterator[tuple[Block, Script, SyntaxProblem]]:
    for block, script in analysis.scripts:
        for problem in script.problems:
            if problem.kind in kinds:
                yield block, script, problem


def _command_of(script: Script, problem: SyntaxProblem) -> Command | None:
    return next((c for c in script.commands if c.line <= problem.line <= c.end_line), None)


def _surely_goes_on(block: Block, script: Script, problem: SyntaxProblem) -> bool:
    """The next line cannot be a command, or it is indented among the lines of options."""
    command = _command_of(script, problem)
    start = command.line if command else problem.line
    end = max(command.end_line if command else 0, problem.line + 1)
    rows = {line.number: line.text for line in block.lines if start < line.number <= end}
    following = rows.get(problem.line + 1, "")
    candidates = rows.values() if following[:1].isspace() else [following]
    return any(map(_STARTS_NO_COMMAND.match, candidates))


@rule("shell")
def missing_continuation(analysis: PageAnalysis) -> Iterator[Fault]:
    r"""A line lacks its continuation character, although the command goes on in the next line.

    The first half runs without its last options, and the second half is not a command. A blank line
    or a comment in the middle of a command also ends it.

    Example:
          ```bash
        - vllm serve acme/chat
        + vllm serve acme/chat \
            --port 9000
          ```
    """
    for block, script, problem in _problems(analysis, ProblemKind.MISSING_CONTINUATION):
        mark, (span, text, other) = CONTINUATIONS[script.shell], problem[1:]
        assert other
        if analysis.page.lines[problem.line - 1].strip() in _ELLIPSES:
            continue  # the command is a sketch
        cause = _command_of(script, problem)
        stranded = f"so line {other.page_line} runs as a command of its own"
        if text:
            message = f"this {text} ends the command, {stranded}"
            yield Fault.at(span, message, other, f"move the {text} out of it", cause=cause)
            continue
        end = analysis.page.span_of_line(problem.line).end_column
        is_last = other.line == span.line + 1 and span.end_column == end  # no comment follows
        is_sure = is_last and _surely_goes_on(block, script, problem)
        rest = Span(span.line, end, span.line, len(analysis.page.lines[problem.line - 1]) + 1)
        message = f"this line does not end in {code(mark)}, {stranded}"
        edit = Edit(rest, f" {mark}") if is_sure else None
        yield Fault.at(
            span, message, other, f"end the line with {code(mark)}", edit=edit, cause=cause
        )


@rule("shell")
def wrong_continuation(analysis: PageAnalysis) -> Iterator[Fault]:
    r"""A line ends with another shell's continuation character.

    bash continues a line with a backslash, cmd with a caret, and PowerShell with a backtick.

    Example:
          ```bat
        - vllm serve acme/chat \
        + vllm serve acme/chat ^
            --port 9000
          ```
    """
    for block, script, problem in _problems(analysis, ProblemKind.WRONG_CONTINUATION):
        mark = CONTINUATIONS[script.shell]
        ends = f"this line ends in {code(problem.text[0])}"
        message = f"{ends}, but {script.shell} continues with {code(mark)}"
        is_sure = "#" not in problem.text and _surely_goes_on(block, script, problem)
        yield Fault.at(
            problem,
            message,
            block.opening,
            f"end the line with {code(mark)}",
            edit=Edit(problem.span, mark) if is_sure else None,
            cause=block,
        )


@rule("shell")
def space_after_continuation(analysis: PageAnalysis) -> Iterator[Fault]:
    r"""A space or a comment follows a continuation character.

    The character then escapes the space instead of the line break, so the command ends on that
    line.

    Example:
          ```bash
        - vllm serve acme/chat \ # the port comes next
        + vllm serve acme/chat \
            --port 9000
          ```
    """
    for block, script, problem in _problems(analysis, ProblemKind.SPACE_AFTER_CONTINUATION):
        mark, what = problem.text[0], "comment" if "#" in problem.text else "space"
        is_sure = what == "space" and _surely_goes_on(block, script, problem)
        yield Fault.at(
            problem,
            f"a {what} follows {code(mark)}, so the command ends here",
            fix=f"make {code(mark)} the last character of the line",
            edit=Edit(problem.span, mark) if is_sure else None,
        )


@rule("shell")
def dangling_continuation(analysis: PageAnalysis) -> Iterator[Fault]:
    r"""The last line of a command ends with a continuation character.

    At the end of a block, the shell waits for more input. Before another command, it joins the two.
    A fragment that the reader is meant to put into another command is not reported.

    Example:
          ```bash
        - vllm serve acme/chat --port 9000 \
        + vllm serve acme/chat --port 9000
          ```
    """
    kinds = ProblemKind.DANGLING_CONTINUATION, ProblemKind.SPARE_CONTINUATION
    for block, script, problem in _problems(analysis, *kinds):
        span, mark, other = problem.span, problem.text[0], problem.other
        effect = "the block ends, so the shell waits for more"
        if other:
            effect = f"line {other.page_line} is another command, and becomes this one's arguments"
        elif _is_fragment(analysis, block, script):
            continue
        before = analysis.page.lines[problem.line - 1][: span.column - 1]
        is_sure = not other and "#" not in problem.text  # the next line may be arguments after all
        edit = Edit(span._replace(column=len(before.rstrip()) + 1), "") if is_sure else None
        message = f"this line ends in {code(mark)}, but {effect}"
        yield Fault.at(span, message, other, f"remove the {code(mark)}", edit=edit)


def _is_fragment(analysis: PageAnalysis, block: Block, script: Script) -> bool:
    """Options or settings alone, or a command whose rest the text leaves for later."""
    words = [word.raw for word in script.commands[-1].words] if script.commands else []
    if not words or words[0][0] == "-" or not _ELLIPSES.isdisjoint(words):
        return True
    following = analysis.page.blocks[analysis.page.blocks.index(block) + 1 :][:1]
    goes_on = any(OPTION.match(each.text.lstrip()) for each in following)
    said = " ".join(prose.text for prose in block.lead_in[-1:])
    return not analysis.is_walkthrough and (goes_on or _ANNOUNCES_PART.search(said) is not None)


@rule("shell")
def stranded_options(analysis: PageAnalysis) -> Iterator[Fault]:
    """A line has options that belong to no command.

    A block of only options is not reported if the text before it says to add them to a command.

    Example:
          Start the server:

          ```bash
        - --port 9000 --max-model-len 4096
        + vllm serve acme/chat --port 9000 --max-model-len 4096
          ```
    """
    for block, script, problem in _problems(analysis, ProblemKind.STRANDED_OPTIONS):
        is_run = analysis.is_walkthrough and not block.directive("skip")
        follows_command = problem.other is not None and script.commands[0].name[:1] != "-"
        above = script.comments[: bisect_left(script.comments, (problem.line,))][-1:]
        said = [comment.text for comment in above if comment.number == problem.line - 1]
        is_sure = is_run or (follows_command and not said)
        said += [] if follows_command else [prose.text for prose in block.lead_in[-2:]]
        # Many such lines are a list of options, and no command at all.
        is_offered = len(script.problems) > 3 or _OFFERS_OPTIONS.search(" ".join(said))
        is_announced = _SAYS_RUN.search("".join(said[-1:])[-80:])
        if is_sure or (not is_offered and (follows_command or is_announced)):
            message = f"this line starts with {code(problem.text)}, and is part of no command"
            yield Fault.at(
                problem, message, problem.other, "join it to its command", certain=is_sure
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
        yield Fault.at(problem, message, problem.other, "close it, or remove it")


@rule("shell")
def unquoted_requirement(analysis: PageAnalysis) -> Iterator[Fault]:
    """A Python requirement is not quoted, so the shell misreads it.

    The shell takes `>` as a redirection, so any version is installed, and the output goes to a file
    such as `=2.32`. With `<`, the command fails. A space splits a list of extras in two. zsh, the
    default shell on macOS, takes the brackets around extras as a glob pattern.

    Example:
          ```bash
        - pip install requests>=2.32
        + pip install "requests>=2.32"
          ```
    """
    for block, script in analysis.scripts:
        for command in script.commands if script.shell is not Shell.POWERSHELL else ():
            yield from _unquoted_extras(block, command)
            for operator, target in command.redirections:
                is_bound = operator in ("<", ">") and _VERSION.match(target.raw)
                if is_bound and "install" in [word.raw for word in command.words[:5]]:
                    message = f"the shell reads {code(operator + target.raw)} as a redirection"
                    fix = "put the requirement in double quotes"
                    yield Fault.at(target, message, fix=fix, certain=operator == "<")


def _unquoted_extras(block: Block, command: Command) -> Iterator[Fault]:
    raws, fix = [word.raw for word in command.words], "put the requirement in double quotes"
    for word in command.words if "install" in raws[:5] and "pip" in "".join(raws[:4]) else ():
        if re.fullmatch(r"[\w./-]+\[[\w,-]+,", word.raw):
            yield Fault.at(
                word, f"the space after {code(word.raw)} splits the requirement", fix=fix
            )
        elif re.match(r"[\w./-]+\[[\w,-]+\]", word.raw):
            said = [block.language, block.section.title, *(tab.label for tab in block.tabs)]
            if _ZSH.search(" ".join(said + [prose.text for prose in block.lead_in[-1:]])):
                message = f"zsh, the shell of macOS, takes {code(word.raw)} for a pattern"
                yield Fault.at(word, message, fix=fix, certain=False)


@rule("shell")
def splitting_substitution(analysis: PageAnalysis) -> Iterator[Fault]:
    """A command substitution may print several words where only one is expected.

    It works on the author's machine, where the pattern matches only one file.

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
    for line in texts:
        for flag, inner in _UNBOUNDED_LIST.findall(line.text) if "$(" in line.text else ():
            message = f"{code(inner)} prints a word for each file, but {code(flag)} takes one"
            yield Fault.at(line.span_of(inner), message, fix="keep the first, with `| head -n 1`")
