"""Having a Python program parse a command, and deciding whether a refusal is the page's fault."""

import re
import textwrap

from runthrough.asking.programs.installed import CannotJudge
from runthrough.asking.programs.parser_process import Answer, ParserProcess
from runthrough.asking.programs.words import blanked, quotes, words_of
from runthrough.programs.arguments import UNKNOWN, Argument
from runthrough.programs.invocation import is_flag
from runthrough.programs.usage import is_placeholder
from runthrough.simulation.launches import Launch, Outcome, Verdict
from runthrough.spelling import near_miss

_OF_THIS_MACHINE = re.compile(
    r"(?<![\w-])(?:cuda|gpus?|rocm|[ntx]pu|mps|driver|not (?:installed|available)|pip install)\b",
    re.IGNORECASE,
)
_LONGEST_MESSAGE = 300


def ask_parser(
    process: ParserProcess, launch: Launch, variables: dict[str, str], program: str
) -> Verdict:
    """A value that the reader would fill in, or a file that they would have, becomes unknown."""
    words = words_of(launch)
    reads_file = False
    while True:
        answer = process.parse([word.text for word in words], variables)
        excused = [blanked(word) if _is_excused(word, answer) else word for word in words]
        if answer.verdict == "accepted" or excused == words:
            break
        words, reads_file = excused, reads_file or bool(answer.looked_for)
    still_looks = any(UNKNOWN in word for word in answer.looked_for)
    if (answer.verdict == "unknown" and reads_file) or (
        answer.verdict == "refused" and still_looks
    ):
        raise CannotJudge("it reads a file that only a run would have")
    if answer.verdict == "unknown":
        raise CannotJudge(answer.message.partition("\n")[0].replace(UNKNOWN, "\u2026"))
    judged = (launch.words[0], *(word for word in words if word.known or is_flag(word.text)))
    if answer.verdict == "accepted":
        return Verdict(launch, Outcome.ACCEPTED, program, judged=judged)
    at = _word_at_fault(answer, words, launch)
    said = textwrap.shorten(answer.message.replace(UNKNOWN, "\u2026"), _LONGEST_MESSAGE)
    return Verdict(launch, Outcome.REFUSED, program, said, at, judged)


def _value(word: Argument) -> str:
    return word.text.partition("=")[2] if is_flag(word.text) else word.text


def _is_excused(word: Argument, answer: Answer) -> bool:
    if not (value := _value(word)):
        return False
    if word.text in answer.looked_for:
        return True
    is_json = value.startswith(("{", "[")) and '"' in value
    is_blank = (is_placeholder(value) or "|" in value) and not is_json
    # A slip of one of the choices that the message lists is no placeholder.
    choices = {*re.findall(r"[\w.-]+", answer.message)} - {value}
    is_slip = near_miss(value, (each for each in choices if each[0] != "-")) is not None
    return is_blank and quotes(answer.message, value) and not is_slip


def _word_at_fault(answer: Answer, words: list[Argument], launch: Launch) -> Argument:
    """Raises CannotJudge where the reader's own values, files or machine may fare better."""
    message = " ".join(answer.message.split())
    flags = [word.with_text(word.text.partition("=")[0]) for word in words if is_flag(word.text)]
    left = {
        word.partition("=")[0].partition(".")[0].replace("_", "-") for word in answer.unrecognized
    }
    for flag in flags:
        name = flag.text.partition(".")[0].replace("_", "-")
        if name in left and quotes(message.replace("_", "-"), name):
            return flag
    if UNKNOWN in message or ascii(UNKNOWN)[1:-1] in message:
        raise CannotJudge("it judges a value that only a run would reveal")
    if answer.reads_folder:
        raise CannotJudge(f"its error may be about a file that the reader has: {message}")
    if _OF_THIS_MACHINE.search(re.sub(r"\(choose from .*|is not one of .*", "", message)):
        raise CannotJudge(f"its error may be about this machine: {message}")
    quoted = [flag for flag in flags if quotes(message, flag.text)]
    values = [word.with_text(_value(word)) for word in words if quotes(message, _value(word))]
    values = [word for word in values if word.text in answer.unrecognized] or values
    if quoted:  # at the value that follows the flag, if the message has that too
        after = (word for word in values if word.word.start >= quoted[0].word.start)
        return next(after, quoted[0])
    # What is missing or left over may be explained by a word that stands for several.
    if any(word.text == UNKNOWN and word.word.raw[0] not in "\"'" for word in words):
        raise CannotJudge("some of its words only a run would reveal")
    if not (values or flags):
        raise CannotJudge("the page only names the command")
    return values[0] if values else launch.words[0]
