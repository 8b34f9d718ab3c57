"""What every described program does with its arguments, before its own behaviour."""

import re
from collections.abc import Sequence
from itertools import pairwise

from runthrough.check.context import CommandContext
from runthrough.check.facts import Call, Purpose
from runthrough.programs.arguments import Argument, literal
from runthrough.programs.invocation import Option
from runthrough.programs.messages import code
from runthrough.programs.program import Takes
from runthrough.programs.refusals import Refusal
from runthrough.spelling import near_miss_in_letters

_FILE_SUFFIX = re.compile(r"\.[a-z]{2,6}$")
_LOOKS_LIKE_PATH = re.compile(r"(?!-)[^\s:,=]*(?:/[^\s:,=]*|\.(?:py|sh|ya?ml|toml|jsonl?|txt))")
_NAMES_OUTPUT = re.compile(
    r"^-o$|(?<![a-z])(?:out|output|save|dest|dump|export|result|log|cache)s?(?![a-z])", re.I
)
_WEB_PAGE = re.compile(
    r"https://(?:github\.com|huggingface\.co)(?:/[^/]+){2,3}?/(?:blob|tree)/[^?]+"
)


def check_arguments(context: CommandContext, call: Call) -> bool:
    """Returns whether the program goes on to do its work."""
    program = call.program
    if program.subcommands and _has_misspelt_subcommand(context, call):
        return False
    if not program.lenient:
        _add_flags_from_variables(context, call)
        context.check_usage(call)
        if call.only_prints_help:
            return False
    for option in call.options:
        if option.values:
            _follow_value(context, call, option, option.values[0])
    if program.does in ("", "serve", "request") and not program.lenient:
        look_up_paths(context, [call.word, *call.arguments])
    return True


def look_up_paths(context: CommandContext, words: Sequence[Argument]) -> None:
    """Looks in the repository for each argument that may be a path, unless it names an output."""
    for before, argument in pairwise(words):
        if "/" not in argument.text and "." not in argument.text:
            continue
        name, equals, text = argument.text.rpartition("=")
        if not equals:
            name = before.text if before.text.startswith("-") else ""
        look_up_value(context, name, argument.with_text(text))


def look_up_value(context: CommandContext, name: str, value: Argument) -> None:
    """`name` is that of the flag or the variable which is given the value."""
    if _LOOKS_LIKE_PATH.fullmatch(value.text[:500]) and not _NAMES_OUTPUT.search(name):
        context.look_up(value, guessed=True)


def refuse_web_page(context: CommandContext, url: Argument) -> None:
    if _WEB_PAGE.fullmatch(url.text) and not re.search("/(?:raw|resolve|api)/", url.text):
        message = "this address gives a web page about the file, and not the file"
        context.refuse(Refusal("wrong-value", url, message, "use the file's raw address"))


def _has_misspelt_subcommand(context: CommandContext, call: Call) -> bool:
    """Plugins and aliases add subcommands, so only a typo of a listed one is refused."""
    known = call.program.subcommands
    if not call.arguments or (verb := call.arguments[0]).text in known or verb.text[:1] == "-":
        return False
    if meant := near_miss_in_letters(verb.text, known):
        message, fix = f"{call.word.text} has no command {code(verb.text)}", f"write {code(meant)}"
        context.refuse(Refusal("misspelt-program", verb, message, fix, is_parsers=True))
    return meant is not None


def _add_flags_from_variables(context: CommandContext, call: Call) -> None:
    for flag, name in call.program.variables.items():
        if flag not in call.given and (text := context.variable(name)):
            value = literal(text, call.span)
            call.given[flag] = Option(flag, name, value, (value,), call.program.flags[flag])


def _follow_value(context: CommandContext, call: Call, option: Option, value: Argument) -> None:
    program = call.program
    is_untyped = program.serves and option.takes in (None, Takes.TEXT)
    if option.takes is Takes.JSON or (is_untyped and _looks_like_json(value.text)):
        context.read_json(value, f"`{option.written}`", needs_object=True)
    is_file = _FILE_SUFFIX.search(value.text[-8:]) is not None
    # A value with no suffix may be a hub id, or the very text that the file would hold.
    if option.flag in program.reads and is_file and "," not in value.text:
        refuse_web_page(context, value)
        context.use(value, Purpose.READ)
    elif option.flag in program.writes:
        context.use(value, Purpose.WRITE)
        context.make(value, is_file, opaque=True)


def _looks_like_json(text: str) -> bool:
    """Says whether the text is an object that is neither a Python literal nor a template."""
    is_object = text.lstrip("'").startswith("{") and ":" in text
    return is_object and "(" not in text and "{{" not in text
