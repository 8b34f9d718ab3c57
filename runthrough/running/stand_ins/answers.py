"""What can still be judged once a stand-in may have shaped a command's output."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from runthrough.running.outputs import NUMBERS, difference, is_json, parse_json, parse_shown_json
from runthrough.running.request_log import Request, refusals
from runthrough.running.results import NotCompared

_OWN_MISTAKE = re.compile(r"(?:Name|Syntax|Indentation|Attribute|Connection)Error|compile error")


def output_fault(
    shown: str, printed: Sequence[str], varies: Collection[str], requests: list[Request]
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
    raise NotCompared("it may depend on the model, which is a stand-in")


def judges_answer(output: str, requests: list[Request]) -> bool:
    """Whether a failed command may have objected only to what the model said."""
    was_answered = any(not each.reads for each in requests) and not refusals(requests)
    return (was_answered or "AssertionError" in output) and not _OWN_MISTAKE.search(output)


def _model_in(answer: Any) -> str:
    name = answer.get("model") if isinstance(answer, dict) else None
    return name if isinstance(name, str) else ""
