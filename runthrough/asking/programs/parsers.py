"""Has a Python program parse a command, and decides whether a refusal is the page's fault."""

import re
import textwrap
from itertools import dropwhile, takewhile

from runthrough.asking.programs.installed import CannotJudge
from runthrough.asking.programs.parser_process import Answer, ParserProcess
from runthrough.asking.programs.words import blanked, quotes, words_of
from runthrough.check.launches import Launch, Outcome, Verdict
from runthrough.programs.arguments import UNKNOWN, Argument
from runthrough.programs.invocation import is_flag
from runthrough.programs.usage import is_placeholder
from runthrough.spelling import near_miss

_OF_THIS_MACHINE = re.compile(
    r"(?<![\w-])(?:cuda|gpus?|rocm|[ntx]pu|mps|driver|not (?:installed|available)|pip install)\b",
    re.IGNORECASE,
)
_CHOICES = re.compile(r"(?:\(choose from|is not one of) .*")  # argparse and click say this.
_LONGEST_MESSAGE = 300


def ask_parser(
    process: ParserProcess, launch: Launch, variables: dict[str, str], program: str
) -> Verdict:
    """A value that the reader would fill in, or a file that they would have, becomes unknown."""
    words, looked_for = words_of(launch), set[str]()
    while True:
        answer = process.parse([word.text for word in words], variables)
        looked_for.update(answer.looked_for)
        excused = [blanked(word) if _is_excused(word, answer) else word for word in words]
        if answer.verdict == "accepted" or excused == words:
            break
        words = excused
    needs_file = looked_for if answer.verdict == "unknown" else answer.looked_for
    if needs_file and answer.verdict != "accepted":
        raise CannotJudge("it reads a file that only a run would have")
    if answer.verdict == "unknown":
        raise CannotJudge(answer.message.partition("\n")[0].replace(UNKNOWN, "\u2026"))
    judged = (launch.words[0], *(word for word in words if word.known or is_flag(word.text)))
    if answer.verdict == "accepted":
        return Verdict(launch, Outcome.ACCEPTED, program, judged=judged)
    at = _word_at_fault(answer, words, launch)
    if answer.is_stale:
        process.forget()
        return ask_parser(process, launch, variables, program)
    said = textwrap.shorten(answer.message.replace(UNKNOWN, "\u2026"), _LONGEST_MESSAGE)
    return Verdict(launch, Outcome.REFUSED, program, said, at, judged)


def _value(word: Argument) -> str:
    return word.text.partition("=")[2] if is_flag(word.text) else word.text


def _is_excused(word: Argument, answer: Answer) -> bool:
    if not (value := _value(word)):
        return False
    if word.text in answer.looked_for:
        return True
    if not quotes(answer.message, value):
        return False
    choices = re.findall(r"[\w.-]+", found[0]) if (found := _CHOICES.search(answer.message)) else []
    is_respelt = "_" in value and quotes(answer.message, value.replace("_", "-"))
    if is_respelt or near_miss(value, choices):
        return False
    is_json = value.startswith(("{", "[")) and '"' in value
    is_free = not choices and value not in answer.unrecognized
    is_described = is_free and re.fullmatch(r"[a-z]+(?:_[a-z]+)+", value)  # `number_of_gpus`
    return bool(is_placeholder(value) or "|" in value or is_described) and not is_json


def _word_at_fault(answer: Answer, words: list[Argument], launch: Launch) -> Argument:
    """Raises CannotJudge where the reader's own values, files or machine may fare better."""
    message = " ".join(answer.message.split())
    flags = [word.with_text(word.text.partition("=")[0]) for word in words if is_flag(word.text)]
    unrecognized = set(map(_plain, answer.unrecognized))
    for flag in flags:
        if _plain(flag.text) in unrecognized and _plain(flag.text) in message.replace("_", "-"):
            return flag
    _require_pages_fault(answer, message)
    quoted = [flag for flag in flags if quotes(message, flag.text)]
    suspects = _values_of(quoted[0], words) if quoted else words
    values = [word.with_text(_value(word)) for word in suspects if quotes(message, _value(word))]
    if quoted and values:
        return values[0]
    # What is missing or left over may be explained by a word that stands for several.
    if any(map(_may_be_several, suspects)):
        raise CannotJudge("some of its words only a run would reveal")
    if not (quoted or values or launch.variables_known):
        raise CannotJudge(f"its error may be about a variable that a script sets: {message}")
    if not (values or flags):
        raise CannotJudge("the page only names the command")
    left_over = [word for word in values if word.text in answer.unrecognized]
    return [*quoted, *left_over, *values, launch.words[0]][0]


def _may_be_several(word: Argument) -> bool:
    """Quotes keep a word whole, except those of `"$@"` and `"${array[@]}"`."""
    raw = word.word.raw
    return word.text == UNKNOWN and (raw[0] not in "\"'" or "@" in raw)


def _require_pages_fault(answer: Answer, message: str) -> None:
    if UNKNOWN in message or ascii(UNKNOWN)[1:-1] in message:
        raise CannotJudge("it judges a value that only a run would reveal")
    if answer.reads_folder:
        raise CannotJudge(f"its error may be about a file that the reader has: {message}")
    if _OF_THIS_MACHINE.search(_CHOICES.sub("", message)):
        raise CannotJudge(f"its error may be about this machine: {message}")


def _values_of(flag: Argument, words: list[Argument]) -> list[Argument]:
    """Returns the flag's own word, which may hold a value, and the words up to the next flag."""
    own, *rest = dropwhile(lambda word: word.word is not flag.word, words)
    return [own, *takewhile(lambda word: not is_flag(word.text), rest)]


def _plain(flag: str) -> str:
    """A program may respell a flag, or take a key off it, before it parses."""
    return re.split("[=.]", flag)[0].replace("_", "-")
