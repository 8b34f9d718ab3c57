"""Finds the variables that shell commands read and set.

A missed read may let `rm -r "$OUT/"*` run with `OUT` unset. So names are also looked for in text
that only another program would expand, as in `bash -c '...'`.
"""

import re
from collections.abc import Iterator, Sequence

from runthrough.pages.model import Line, Shell
from runthrough.run.unset_variables.mention import ANY, Mention, Scope
from runthrough.syntax import parse_script
from runthrough.syntax.flattening import simple_commands
from runthrough.syntax.syntax import Command, Substitution, Variable, Word

# `${X:-y}` has a default, but `${X:-}/` is still the root folder. `$(X)` is make's.
_IN_BASH = (
    r"\$(?:\((?=[A-Z_]+\))|\{[#!]?(?!\w+(?::?\+|:?[-=](?![\"']*\}\"?/))))?(?P<name>[A-Za-z_]\w*)"
)
_POWERSHELL_NAME = r"\$\{?(?:(?P<env>env:)|global:|script:)?(?P<name>\w+)\b(?!:\w)\}?"
_LOOP_VARIABLE = r"(?<![^(])\$\w+\s+in\s"
_READS = {
    Shell.BASH: re.compile(_IN_BASH),
    Shell.CMD: re.compile(r"([%!])(?P<name>[A-Za-z_]\w*)(?::[^%!\n]*)?\1"),
    Shell.POWERSHELL: re.compile(
        rf"(?!{_LOOP_VARIABLE})(?>{_POWERSHELL_NAME})(?!\s*(?:=|\?\?))", re.IGNORECASE
    ),
}
_SETS = {
    Shell.BASH: re.compile(r"\$\{(?P<name>\w+):?="),
    Shell.CMD: re.compile(r"^set /a \"?(?P<name>\w+)", re.IGNORECASE),
    Shell.POWERSHELL: re.compile(
        rf'"[^"]*"|(?={_LOOP_VARIABLE})\$(?P<each>\w+)|{_POWERSHELL_NAME}\s*(?:\+|\?\?)?='
        r"|(?:(?:Set|New)-Variable (?:-Name )?|-(?:Out|Error)?Variable )['\"]?(?P<own>\w+)['\"]?"
        r"|(?:(?:Set|New)-Item (?:-Path )?['\"]?env:\\?|SetEnvironmentVariable\(['\"])(?P<of>\w+)"
        r"['\"]?",
        re.IGNORECASE,
    ),
}
_LOOKS_UP = re.compile(
    r"""(?:environ\[|(?:environ\.get|getenv|GetEnvironmentVariable)\()\\?['"](\w+)\\?['"][\])]"""
)
_ARITHMETIC = re.compile(r"\(\(([^()]*)\)\)")
_DECLARES = ("export", "declare", "local", "readonly", "typeset")
_FILLS = ("read", "mapfile", "readarray", "getopts")
_PRINTS = ("echo", "printf", "cat", "write-host", "write-output")


def mentions_in_shell(lines: Sequence[Line], shell: Shell) -> Iterator[Mention]:
    script = parse_script(lines, shell)
    for command in script.commands:
        yield from _read_by(command, shell)
        yield from _set_by(command, shell)
    # The real shell gets these lines too, although the parser has found no command in them.
    for line in (*script.output, *script.unread):
        yield from reads_in_text(line.text, shell, line.number)


def _words_of(command: Command) -> list[Word]:
    values = (assignment.value for assignment in command.assignments)
    return [*values, *command.words, *(each.target for each in command.redirections)]


def _read_by(command: Command, shell: Shell) -> Iterator[Mention]:
    here = "\n".join(line.text for line in command.here_text or ())
    text = " ".join([*(word.raw for word in _words_of(command)), here])
    expanded = _names_expanded_in(command, here)
    only_prints = command.name.lower() in _PRINTS and not command.redirections
    is_only_shown = only_prints and command.terminator != "|"
    own = set(_set_in_substitutions(command, shell))
    for read in reads_in_text(text, shell, command.line):
        is_quoted = read.name not in expanded
        if read.name not in own and not (is_quoted and is_only_shown):
            yield read._replace(is_quoted=is_quoted)


def _names_expanded_in(command: Command, here_text: str) -> set[str]:
    """Returns every name in the parts of the command that the shell itself expands."""
    texts = [here_text] if command.expands_here_text else []
    for part in (part for word in _words_of(command) for part in word.parts):
        if isinstance(part, Variable):
            texts += part.name, part.default or ""
        elif isinstance(part, Substitution):
            texts.append(part.text)
    return set(re.findall(r"\w+", " ".join(texts)))


def _set_in_substitutions(command: Command, shell: Shell) -> Iterator[str]:
    for node in command.substitutions:
        for inner in simple_commands(node.bodies[0], shell):
            yield from (mention.name for mention in _set_by(inner, shell))
            yield from _set_in_substitutions(inner, shell)


def reads_in_text(text: str, shell: Shell, line: int) -> Iterator[Mention]:
    for found in _READS[shell].finditer(text):
        is_own = shell is Shell.POWERSHELL and not found["env"]
        yield Mention(found["name"], Scope.POWERSHELL if is_own else Scope.ENVIRONMENT, line)
    sums = " ".join(_ARITHMETIC.findall(text)) if shell is Shell.BASH else ""
    for name in (*_LOOKS_UP.findall(text), *re.findall(r"\b[A-Za-z_]\w*\b(?! *=[^=])", sums)):
        yield Mention(name, Scope.ENVIRONMENT, line)


def _set_by(command: Command, shell: Shell) -> Iterator[Mention]:
    text = " ".join(word.raw for word in _words_of(command))
    names = _set_in_bash(command) if shell is Shell.BASH else []
    for name, value in command.assignments:
        if shell is Shell.POWERSHELL:  # the parser drops the `env:`
            before = value.source.text[: value.start].lower()
            is_of_environment = re.search(rf"env:{name.lower()}\}}?\s*=[\s(]*$", before)
            text += f" ${'env:' if is_of_environment else ''}{name} ="
        elif not command.words:  # `X=1 make` sets it for that command alone
            names.append(name)
    if re.search(r"\bactivate\b", text, re.IGNORECASE):
        names += ["VIRTUAL_ENV", "CONDA_PREFIX"]
    elif command.name in ("source", ".", "eval"):
        names.append(ANY)
    yield from (Mention(name, Scope.ENVIRONMENT, command.line, sets=True) for name in names)
    for found in (each for each in _SETS[shell].finditer(text) if each.lastgroup):
        is_own = shell is Shell.POWERSHELL and not (found["env"] or found["of"])
        scope = Scope.POWERSHELL if is_own else Scope.ENVIRONMENT
        yield Mention(found[found.lastgroup or "name"], scope, command.line, sets=True)


def _set_in_bash(command: Command) -> list[str]:
    arguments = [word.raw.strip("\"'") for word in command.words[1:]]
    if command.name in _DECLARES:
        names = [found[1] for text in arguments if (found := re.match(r"(\w+)\+?=", text))]
        return names + [ANY for text in arguments if text.startswith(("$(", "`"))]
    if command.name in ("for", "select"):
        return re.findall(r"\w+", " ".join(arguments))[:1]
    if command.name == "printf" and arguments[:1] == ["-v"]:
        return arguments[1:2]
    return list(filter(str.isidentifier, arguments)) if command.name in _FILLS else []
