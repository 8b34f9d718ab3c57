"""What can still be judged once a stand-in may have shaped a command's output."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from runthrough.asking.stand_ins import SENTENCE
from runthrough.run.outputs.matching import (
    NUMBERS,
    WILDCARD,
    difference,
    is_json,
    parse_json,
    parse_shown_json,
    text_matches,
)
from runthrough.run.results import NotCompared
from runthrough.run.traffic.log import Request, refusals

_ITS_WORDS = " ".join(SENTENCE.split()[:2])  # An answer may be cut short.
_ASSERTS_TEXT = re.compile(r"""assert .*(?:["'] (?:not )?in |[=!]= *["']|\(r?["'])""")
# A stand-in repeats nothing, so a script that counts the drafts of prompt lookup finds none.
_LOOKUP = re.compile("lookup|ngram", re.IGNORECASE)
_OWN_MISTAKE = re.compile(r"(?:Name|Syntax|Indentation|Attribute|Connection)Error|compile error")


def output_fault(
    command: str,
    shown: str,
    printed: Sequence[str],
    varies: Collection[str],
    requests: list[Request],
) -> str | None:
    """Returns the difference that a real model would show too. Raises NotCompared if none is known.

    A stand-in changes every answer, size and time, but not what a server says about itself.
    """
    real = next((text for text in printed if is_json(parse_json(text))), "")
    if real and requests and all(request.reads for request in requests):
        return difference(shown, real, [*varies, NUMBERS])
    claimed, served = _model_in(parse_shown_json(shown)), _model_in(parse_json(real))
    if claimed and served and "model" not in varies and difference(claimed, served):
        return f"the page shows the model `{claimed}`, but the server answers with `{served}`"
    others = [_line_not_shown(shown, text) for text in printed if _ITS_WORDS in text]
    if others and all(others) and not real and not _LOOKUP.search(command):
        return f'the command printed "{others[0]}", which the page does not show'
    raise NotCompared("it may depend on the model, which is a stand-in")


def _line_not_shown(shown: str, real: str) -> str | None:
    """Returns the first line, beside the stand-in's own, that the page lacks with any numbers."""
    for line in filter(None, map(str.strip, real.splitlines())):
        is_shown = text_matches(WILDCARD + line + WILDCARD, shown, [NUMBERS]) or any(
            text_matches(each, line, [NUMBERS]) for each in shown.splitlines()
        )
        if not is_shown and _ITS_WORDS not in line:
            return line
    return None


def judges_answer(command: str, output: str, requests: list[Request]) -> bool:
    """Returns whether a failed command may have objected only to what the model said."""
    if "AssertionError" in output:
        return bool(_ASSERTS_TEXT.search(command + output) or _LOOKUP.search(command))
    was_answered = any(not each.reads for each in requests) and not refusals(requests)
    return was_answered and not _OWN_MISTAKE.search(output)


def _model_in(answer: Any) -> str:
    name = answer.get("model") if isinstance(answer, dict) else None
    return name if isinstance(name, str) else ""
