r"""A command uses the quotes, variables, built-ins or continuation character of another shell.

bash continues a line with a backslash, cmd with a caret, and PowerShell with a backtick. Authors
often choose a fence's language only for its colours, so `bash` and `powershell` are trusted only if
a label, the block's other syntax or the page's other fences agree.

Example:
      ```bat
    - vllm serve acme/chat --served-model-name 'my chat'
    + vllm serve acme/chat --served-model-name "my chat"
      ```
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from runthrough.check.analysis import PageAnalysis, once_per_page
from runthrough.check.rules.registry import ERROR, Fault, page_rule
from runthrough.check.rules.shell.problems import surely_goes_on
from runthrough.findings import Edit
from runthrough.pages.model import Block, Shell
from runthrough.pages.spans import Span
from runthrough.plan.labels import SHELL_ROUTES, WINDOWS, stated_label
from runthrough.programs.messages import code
from runthrough.syntax.guessing import is_for_windows
from runthrough.syntax.syntax import CONTINUATIONS, Command, ProblemKind, Script


class Foreign(NamedTuple):
    pattern: str  # sought in a command, outside any quotes that would hide it
    effect: str
    fix: str


_NO_COMMAND, _NO_VARIABLE = "there is no such command", "that is not a variable"
_FOREIGN = {
    Shell.CMD: [
        Foreign(r"(?<=[ =])'[^']*'(?= |$)", "single quotes are passed on", "use double quotes"),
        Foreign(r"\$\([^)]*\)?", "there is no command substitution", "use `%cd%` or a fixed value"),
        Foreign(r"\$(?:\{\w+\}|env:\w+|[A-Z][A-Z_]+\b)", _NO_VARIABLE, "write `%NAME%`"),
        Foreign(r"^(?:export|unset)\b", _NO_COMMAND, "use `set`"),
        Foreign(r"^(?:source|sudo|chmod|touch|rm -\w+)(?= )", _NO_COMMAND, ""),
        Foreign(r"^[A-Za-z_]\w*=\S*", "a command cannot start by setting a variable", "use `set`"),
        Foreign(r"^(?:mkdir|md) -p\b", "that makes a folder named `-p`", "drop `-p`"),
        Foreign(r"^(?:mkdir|md) [^\s\"/]+/\S*", "`mkdir` takes `/` for a switch", "write `\\`"),
        Foreign(r"(?<=[ =])~[/\\]\S*", "`~` is not the home folder", "write `%USERPROFILE%`"),
        Foreign(r"^\./\S+", "a command cannot start with `./`", "write `.\\`"),
        Foreign(r"^Invoke-\w+", "that is a PowerShell command", "label the block `powershell`"),
    ],
    Shell.POWERSHELL: [
        Foreign(r"^(?:export|source)(?= )", _NO_COMMAND, "write `$env:NAME = ...`"),
        Foreign(r"^set \w+=\S*", "that sets no environment variable", "write `$env:NAME = ...`"),
        Foreign(r"^[A-Za-z_]\w*=\S*", "that is not an assignment", "write `$env:NAME = ...`"),
        Foreign(r"%[A-Za-z_]\w+%", _NO_VARIABLE, "write `$env:NAME`"),
        Foreign(r"^rm -(?:rf|fr)\b", "`rm` has no such option", "write `-Recurse -Force`"),
    ],
    Shell.BASH: [
        Foreign(r"%(?:[A-Z_]{3,}|cd)%", _NO_VARIABLE, "write `$NAME`"),
        Foreign(r"^set [A-Za-z_]\w*=\S*", "that sets no variable", "use `export`"),
        Foreign(r"\$env:\w+", _NO_VARIABLE, "write `$NAME`"),
        Foreign(r"(?<=[ =])[A-Za-z]:\\\w\S*", "that is not a path", "use a Linux path"),
        Foreign(r"(?<=[ =])\.?\w*(?:\\[\w.-]{2,})+", "the backslashes are dropped", "write `/`"),
    ],
}
_ANY_FOREIGN = {
    shell: re.compile("|".join(foreign.pattern for foreign in patterns))
    for shell, patterns in _FOREIGN.items()
}
_QUOTED = {
    Shell.BASH: re.compile(r"""\\["']|'[^']*'|"(?>(?:[^"\\]|\\.)*)"|\$\([^()]*\)""", re.DOTALL),
    Shell.CMD: re.compile(r'''\\"|(?<!')"(?![%$])(?>(?:[^"\\]|\\.)*)"'''),
    Shell.POWERSHELL: re.compile(r"'[^']*'"),
}
_OWN_SYNTAX = {
    Shell.BASH: re.compile(r" \\$", re.MULTILINE),
    Shell.POWERSHELL: re.compile(r"^\$env:| `$|\b(?:Invoke|Get|Set|New)-[A-Z]", re.MULTILINE),
}


@page_rule(ERROR)
def foreign_syntax(analysis: PageAnalysis) -> Iterator[Fault]:
    for block, script in analysis.scripts:
        if script.shell is Shell.BASH:
            yield from _spaced_assignments(script)
        if _is_shell_stated(analysis, block, script.shell):
            yield from _wrong_continuations(block, script)
            for command in script.commands:
                yield from _foreign_words(block, command, script.shell)
        elif block.shell is Shell.BASH and not stated_label(block):
            yield from _wrong_continuations(block, script)
        elif _is_labelled_windows(block):  # Neither of its shells continues with a backslash.
            yield from _wrong_continuations(block, script, marks="\\")


def _is_labelled_windows(block: Block) -> bool:
    label = stated_label(block)
    return label is not None and label.routes == WINDOWS and is_for_windows(block.text)


def unquoted(command: Command, shell: Shell) -> str:
    """Returns the command's words, with all that stands in quotes left out."""
    return _QUOTED[shell].sub('""', " ".join([word.raw for word in command.words]))


def _is_shell_stated(analysis: PageAnalysis, block: Block, shell: Shell) -> bool:
    if analysis.walkthrough.transcripts[block].shell is shell is not Shell.BASH:
        return True  # Its prompts are that shell's.
    if block.shell is shell is Shell.CMD:
        return True
    if label := stated_label(block):
        fits = label.routes & SHELL_ROUTES[shell]
        # By itself, a label must name the system: a heading's "CMD" may be a Dockerfile's.
        names_system = shell is Shell.BASH or bool(block.tabs) or "win" in label.text.lower()
        return bool(fits) and (block.shell is shell or (fits == label.routes and names_system))
    if block.shell is not shell:
        return False
    has_cmd_fences = shell is Shell.BASH and Shell.CMD in _fence_shells(analysis)
    return has_cmd_fences or _OWN_SYNTAX[shell].search(block.text) is not None


@once_per_page
def _fence_shells(analysis: PageAnalysis) -> set[Shell | None]:
    return {block.shell for block in analysis.page.blocks}


def _wrong_continuations(block: Block, script: Script, marks: str = "\\^`") -> Iterator[Fault]:
    mark = CONTINUATIONS[script.shell]
    for problem in script.problems:
        if problem.kind is ProblemKind.WRONG_CONTINUATION and problem.text[0] in marks:
            can_fix = "#" not in problem.text and surely_goes_on(block, script, problem)
            ends = f"this line ends in {code(problem.text[0])}"
            yield Fault(
                problem,
                f"{ends}, but {script.shell} continues with {code(mark)}",
                block.opening,
                f"end the line with {code(mark)}",
                edit=Edit(problem.span, mark) if can_fix else None,
                cause=block,
            )


def _foreign_words(block: Block, command: Command, shell: Shell) -> Iterator[Fault]:
    text = unquoted(command, shell)
    if command.name.lower() in ("echo", "for") or not _ANY_FOREIGN[shell].search(text):
        return
    for foreign in _FOREIGN[shell]:
        if found := re.search(foreign.pattern, text):
            shown = found[0].replace('""', '"\u2026"')
            message = f"{code(shown)} is not {shell} syntax: {foreign.effect}"
            yield Fault(_span_of(command, found[0]), message, block.opening, foreign.fix)


def _spaced_assignments(script: Script) -> Iterator[Fault]:
    for command in script.commands:
        words = command.words[1:]
        if command.name == "export" and len(words) == 3 and words[1].raw == "=":
            span = words[0].span.to(words[1].span)
            yield Fault(span, "in bash, no space may stand around `=`", fix="close it up")


def _span_of(command: Command, text: str) -> Span:
    spans = [
        next((word.span_of(piece) for word in command.words if piece in word.raw), command.span)
        for piece in text.split()
    ]
    return spans[0].to(spans[-1])
