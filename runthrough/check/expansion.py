"""Expansion turns words into arguments: variables, `$(pwd)` and `~` take their values."""

import re

from runthrough.check.context import CommandContext
from runthrough.check.facts import Expansion
from runthrough.check.world import Value
from runthrough.pages.model import Shell
from runthrough.programs.arguments import HOME, UNKNOWN, Argument
from runthrough.syntax.syntax import Assignment, Part, Substitution, Variable, Word

MAX_VALUE = 20_000
_HOME_NAMES = ("HOME", "USERPROFILE")
_FOLDER_NAMES = ("PWD", "CD")
# Another shell's variable has a rule of its own. Here it only must not pass for plain text.
_FOREIGN_VARIABLE = {
    Shell.BASH: re.compile(r"%[A-Za-z_]{2,}%|%cd%"),
    Shell.CMD: re.compile(r"\$[{(]?[A-Za-z_][\w:]*[})]?"),
    Shell.POWERSHELL: re.compile(r"%[A-Za-z_]{2,}%"),
}
_QUOTED_PLACEHOLDER = re.compile(r"<[A-Za-z][\w -]*>")


def expand(context: CommandContext, word: Word) -> list[Argument]:
    parts = word.parts
    if len(parts) == 1 and isinstance(parts[0], str) and not _needs_care(parts[0]):
        return [Argument(parts[0], word)]
    text = expand_to_text(context, word)
    first = parts[0]
    is_bare = len(parts) == 1 and isinstance(first, Variable) and not first.quoted
    if is_bare and not text.startswith("{"):
        pieces = text.split() if '"' not in text else [UNKNOWN]
        return [Argument(piece, word) for piece in pieces]
    return [Argument(text, word)]


def _needs_care(text: str) -> bool:
    return "%" in text or "$" in text or "<" in text or text.startswith("~")


def expand_to_text(context: CommandContext, word: Word) -> str:
    text = "".join([_value_of(context, part, word) for part in word.parts])
    if len(text) > MAX_VALUE:
        return UNKNOWN
    if word.raw.startswith("~") and text[1:2] in ("", "/", "\\"):
        text = HOME + text[1:]
    if "%" in text or "$" in text:
        text = _FOREIGN_VARIABLE[context.shell].sub(UNKNOWN, text)
    return _QUOTED_PLACEHOLDER.sub(UNKNOWN, text) if "<" in text else text


def _value_of(context: CommandContext, part: Part, word: Word) -> str:
    if isinstance(part, str):
        return part
    world, state = context.world, context.state
    if isinstance(part, Substitution):
        if part.text.split() == ["git", "rev-parse", "--show-toplevel"] and world.checkout:
            return world.checkout.clone_around(state.folder) or UNKNOWN
        return state.folder if part.text.strip().lower() in ("pwd", "get-location") else UNKNOWN
    if not isinstance(part, Variable):
        return UNKNOWN
    name = _key(context, part.name)
    if value := state.variables.get(name):
        return value.text
    if name in _HOME_NAMES or name in _FOLDER_NAMES:
        return HOME if name in _HOME_NAMES else state.folder
    if part.default is not None:
        return UNKNOWN if "$" in part.default else part.default.strip("\"'")
    if state.variables_known:
        world.unset.append(Expansion(part.name, word, context.command))
    return UNKNOWN


def assign(context: CommandContext, assignment: Assignment) -> Argument:
    """Returns the value. An empty one is unknown, since a page leaves it for the reader to fill."""
    text = expand_to_text(context, assignment.value)
    is_known = text and not context.command.conditional
    _set(context, assignment.name, text if is_known else UNKNOWN, assignment.value.line)
    return Argument(text, assignment.value)


def forget(context: CommandContext, name: str) -> None:
    """The variable now has a value that cannot be known."""
    _set(context, name, UNKNOWN, context.command.line)


def _set(context: CommandContext, name: str, text: str, line: int) -> None:
    key = _key(context, name)
    context.state.variables[key] = context.world.assigned[key] = Value(text, line)


def _key(context: CommandContext, name: str) -> str:
    return name if context.shell is Shell.BASH else name.upper()
