"""Finds the `varies` directive under which a page's output would match the real one."""

from collections.abc import Collection, Iterator
from typing import Any

from runthrough.run.outputs.matching import (
    NUMBERS,
    difference,
    json_difference,
    parse_json,
    parse_shown_json,
)

_HEXADECIMAL_ID = "/[0-9a-f-]{7,}/"


def varies_directive(shown: str, real: str, varies: Collection[str]) -> str:
    """Returns the narrowest directive that settles the difference, or "" if none does."""
    keys = list(dict.fromkeys(_differing_keys(parse_shown_json(shown), parse_json(real))))
    for names in (keys, [NUMBERS], [_HEXADECIMAL_ID], [_HEXADECIMAL_ID, NUMBERS]):
        if difference(shown, real, [*varies, *names]) is None:
            return "varies " + " ".join(name for name in names if name not in varies)
    return ""


def _differing_keys(shown: Any, real: Any, key: str = "") -> Iterator[str]:
    """Yields the innermost key around each value that differs."""
    if isinstance(shown, dict) and isinstance(real, dict):
        for name in filter(real.__contains__, shown):
            yield from _differing_keys(shown[name], real[name], name)
    elif isinstance(shown, list) and isinstance(real, list):
        for pair in zip(shown, real, strict=False):
            yield from _differing_keys(*pair, key)
    elif key.isidentifier() and json_difference(shown, real, ()):
        yield key
