"""Rules about one shell's syntax in another, and about what word processors do to commands."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.registry import Fault, refusals, route_rule, rule
from runthrough.check.world import World
from runthrough.findings import Edit
from runthrough.pages.model import Block, Shell
from runthrough.pages.spans import Span
from runthrough.plan.labels import WINDOWS, routes_named
from runthrough.programs.messages import code
from runthrough.syntax.syntax import Command, Script


class Pattern(NamedTuple):
    pattern: re.Pattern[str]  # sought in a command, outside any quotes that would hide it
    effect: str
    fix: str
    certain: bool = True


def _pattern(pattern: str, effect: str, fix: str, certain: bool = True) -> Pattern:
    return Pattern(re.compile(pattern), effect, fix, certain)


_FOREIGN = {
    Shell.CMD: [
        _pattern(
            r"(?<=[ =])'[^']*'(?= |$)", "single quotes are passed on as text", "use double quotes"
        ),
        _pattern(
            r"\$\([^)]*\)?", "there is no command substitution", "use `%cd%` or a fixed value"
        ),
        _pattern(
            r"\$(?:\{\w+\}|env:\w+|[A-Z][A-Z_]+\b)", "that is not a variable", "write `%NAME%`"
        ),
        _pattern(r"^(?:export|unset)\b", "there is no such command", "use `set`"),
        _pattern(r"^(?:source|sudo|chmod|touch|rm -\w+)(?= )", "there is no such command", ""),
        _pattern(r"^[A-Za-z_]\w*=\S*", "a command cannot start by setting a variable", "use `set`"),
        _pattern(r"^(?:mkdir|md) -p\b", "that makes a folder named `-p`", "drop `-p`"),
        _pattern(r"^(?:mkdir|md) [^\s\"/]+/\S*", "`mkdir` takes `/` for a switch", "write `\\`"),
        _pattern(r"(?<=[ =])~[/\\]\S*", "`~` is not the home folder", "write `%USERPROFILE%`"),
        _pattern(r"^\./\S+", "a command cannot start with `./`", "write `.\\`"),
        _pattern(r"(?<= )#(?= )", "that does not start a comment", "use `rem` on its own line"),
        _pattern(r"^Invoke-\w+", "that is a PowerShell command", "label the block `powershell`"),
    ],
    Shell.POWERSHELL: [
        _pattern(
            r"^(?:export|source|sudo)(?= )", "there is no such command", "write `$env:NAME = ...`"
        ),
        _pattern(r"^set \w+=\S*", "that sets no environment variable", "write `$env:NAME = ...`"),
        _pattern(r"^[A-Za-z_]\w*=\S*", "that is not an assignment", "write `$env:NAME = ...`"),
        _pattern(r"%[A-Za-z_]\w+%", "that is not a variable", "write `$env:NAME`"),
        _pattern(r"^rm -(?:rf|fr)\b", "`rm` has no such option", "write `-Recurse -Force`"),
        _pattern(
            r"^(?:curl|wget)(?= .*(?<= )(?:--\w|-[dHXLsSOf]\b))",
            "under Windows PowerShell 5.1, that is Invoke-WebRequest, which lacks these options",
            "write `curl.exe`",
            certain=False,
        ),
    ],
    Shell.BASH: [
        _pattern(r"%(?:[A-Z_]{3,}|cd)%", "that is not a variable", "write `$NAME`"),
        _pattern(r"^set [A-Za-z_]\w*=\S*", "that sets no variable", "use `export`"),
        _pattern(r"\$env:\w+", "that is not a variable", "write `$NAME`"),
        _pattern(r"(?<=[ =])[A-Za-z]:\\\w\S*", "that is not a path", "use a Linux path"),
        _pattern(r"(?<=[ =])\.?\w*(?:\\[\w.-]{2,})+", "the backslashes are dropped", "write `/`"),
        _pattern(
            r"^\S+\.(?:exe|bat)\b", "that is a Windows program", "drop the suffix", certain=False
        ),
        _pattern(
            r"^(?:export \w+|[A-Z]+_[A-Z_]+) =(?= )", "no space may stand around `=`", "close it up"
        ),
    ],
}
_ANY_FOREIGN = {
    shell: re.compile("|".join(foreign.pattern.pattern for foreign in patterns))
    for shell, patterns in _FOREIGN.items()
}
_QUOTED = {
    Shell.BASH: re.compile(r"""\\["']|'[^']*'|"(?>(?:[^"\\]|\\.)*)"|\$\([^()]*\)""", re.DOTALL),
    Shell.CMD: re.compile(r'''\\"|(?<!')"(?![%$])(?>(?:[^"\\]|\\.)*)"'''),
    Shell.POWERSHELL: re.compile(r"'[^']*'"),
}
_TYPOGRAPHIC = re.compile(
    r"(?<![^ =])(?:[\u2013\u2014\u2212]-?(?=[A-Za-z])|-[\u2013\u2014]|[\u2018\u2019\u201c\u201d])"
    r"|[\xa0\u200b\u3000]|(?<![\u4e00-\u9fff])[\uff0c\uff1a](?![\u4e00-\u9fff])"
)


def _unquoted(command: Command, shell: Shell) -> str:
    text = " ".join([word.raw for word in command.words])
    return _QUOTED[shell].sub('""', text) if "'" in text or '"' in text or "$(" in text else text


def _span_of(command: Command, text: str) -> Span:
    first = text.split()[0] if text.split() else text
    return next((word.span_of(first) for word in command.words if first in word.raw), command.span)


@rule("shell")
def foreign_syntax(analysis: PageAnalysis) -> Iterator[Fault]:
    """A command uses the quotes, variables or built-ins of another shell.

    This rule also reports a script in the repository that needs bash, but is run with `sh`.

    Example:
          ```bat
        - vllm serve acme/chat --served-model-name 'my chat'
        + vllm serve acme/chat --served-model-name "my chat"
          ```
    """
    for world in analysis.worlds:
        yield from (replace(each, cause=each.message) for each in refusals(world, "foreign-syntax"))
    for block, script in analysis.scripts:
        shell, is_known = script.shell, analysis.walkthrough.is_shell_known(block)
        # With nothing to say which shell it is for, a block may well be for another.
        for command in (
            script.commands if is_known or analysis.walkthrough.guessed_shells[block] else ()
        ):
            text = _unquoted(command, shell)
            if not _ANY_FOREIGN[shell].search(text) or command.name.lower() in ("echo", "for"):
                continue
            if not analysis.is_walkthrough and _is_said_to_be_foreign(block, script, command):
                continue
            # Many projects call every block `bash`, also on a page about Windows.
            titles = " ".join(section.title for section in block.section.lineage())
            is_mislabelled = shell is Shell.BASH and "windows" in titles.lower()
            for foreign in _FOREIGN[shell]:
                if is_mislabelled and not foreign.certain and not analysis.is_walkthrough:
                    continue
                if found := foreign.pattern.search(text):
                    message = f"{code(found[0])} is not {shell} syntax: {foreign.effect}"
                    span = _span_of(command, found[0])
                    yield Fault.at(
                        span,
                        message,
                        block.opening,
                        foreign.fix,
                        certain=foreign.certain and is_known,
                    )


def _is_said_to_be_foreign(block: Block, script: Script, command: Command) -> bool:
    """A comment above it, or the sentence above its block, gives it to another system's readers."""
    said = [prose.text for prose in block.lead_in[-1:] if prose.text.endswith(":")]
    said += [comment.text for comment in script.comments[:100] if comment.number <= command.line]
    named = next(filter(None, (routes_named(text[-100:]) for text in reversed(said))), None)
    return named is not None and named <= WINDOWS and script.shell is Shell.BASH


@route_rule("shell")
def powershell_quoting(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """JSON is passed to a program in a way that works in only one version of PowerShell.

    Windows PowerShell 5.1 strips the double quotes inside an argument, unless they have
    backslashes. PowerShell 7 keeps the quotes, but it also keeps those backslashes. A cmdlet's
    `-Body`, or a file, works in both.

    Example:
          ```powershell
        - curl.exe http://localhost:8000/v1/completions -d '{"prompt": "Hi"}'
        + irm http://localhost:8000/v1/completions -Method Post -Body '{"prompt": "Hi"}'
          ```
    """
    for argument, _, json, shell, command in world.json_texts:
        is_native = not command.name.lower().startswith(("invoke-", "iwr", "irm"))
        in_command = argument.line >= command.line and '"' in argument.text
        if shell is Shell.POWERSHELL and is_native and in_command and not json.error:
            yield Fault.at(
                argument,
                f"Windows PowerShell 5.1 strips the quotes from this JSON on its way to "
                f"{code(command.name)}",
                fix="use Invoke-RestMethod, or pass the JSON in a file",
                certain=False,
            )


@rule("shell")
def typographic_character(analysis: PageAnalysis) -> Iterator[Fault]:
    """A command has a long dash, a curly quote or a non-breaking space instead of the plain one.

    Example:
          ```bash
        - vllm serve acme/chat \u2013port 9000
        + vllm serve acme/chat --port 9000
          ```
    """
    for _, script in analysis.scripts:
        for command in script.commands if script.shell is not Shell.POWERSHELL else ():
            if all(word.raw.isascii() for word in command.words) or command.name == "echo":
                continue
            if found := _TYPOGRAPHIC.search(_unquoted(command, script.shell)):
                mark = found[0]
                word = next(word for word in command.words if mark[-1] in word.raw)
                span, dashes = word.span_of(mark), _dashes_meant(analysis, command, word.raw, mark)
                yield Fault.at(
                    span,
                    f"the character U+{ord(max(mark)):04X} looks like ASCII, but is not",
                    fix="type it again in plain text",
                    edit=Edit(span, dashes, mark) if dashes else None,
                )


def _dashes_meant(analysis: PageAnalysis, command: Command, word: str, mark: str) -> str | None:
    """A long dash stands for one hyphen or for two, and only the flag after it can say which."""
    name = word.removeprefix(mark).partition("=")[0]
    if not word.startswith(mark) or not set(mark) & set("\u2013\u2014\u2212"):
        return None
    for invocation in analysis.invocations:
        flags = invocation.description.flags | invocation.description.aliases
        for dashes in ("--", "-") if invocation.command is command else ():
            if dashes + name in flags:
                return dashes
    if len(name) == 1 or len(mark) == 2:
        return "-" * len(mark)
    return "--" if "-" in name else None
