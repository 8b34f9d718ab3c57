"""Finding a value in a program's output, however the program has escaped or encoded it."""

import base64
import html
import json
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache

SHORT = 7  # so few characters may stand in other text by chance
_TELLING = 12  # so many of a value's first characters belong to no other text

# Before a word there is no letter or digit, except in an escape or in MySQL's `-pPASSWORD`.
_WORD_START = r"(?:(?<![A-Za-z\d])|(?<=\\[nrt])|(?<=%[\dA-Fa-f]{2})|(?<=\s-p)|(?<=\dm))"
_WORD_END = r"(?![A-Za-z\d])"
_LINE_BREAK = r"(?:\r?\n[ \t]*|(?:\\r)?\\n)"
_BASE64_DIGIT = r"[A-Za-z\d+/_-]"
_BASE64_ESCAPES = {"-": "+", "_": "/", "\\/": "/", "%2B": "+", "%2F": "/", "%2b": "+", "%2f": "/"}

Place = tuple[int, int]


def places_of(values: Collection[str], text: str) -> Iterator[Place]:
    """Yields the start and the end of each place where one of the values stands."""
    joined = _as_plain_base64(text) if values else ""
    for value in values:
        yield from (found.span() for found in _escaped(value).finditer(text))
        yield from _cut_short(value, text)
        for digits in _base64_digits(value):
            if digits in joined:
                runs = _base64_run(digits).finditer(text)
                yield from (r.span() for r in runs if len(digits) > SHORT or _holds(r[0], value))


@cache
def _escaped(value: str) -> re.Pattern[str]:
    pattern = "".join(map(_spellings, value))
    is_ordinary = len(value) <= SHORT and (value.isalpha() or value.isdigit() or len(value) < 4)
    return re.compile(_WORD_START + pattern + _WORD_END if is_ordinary else pattern)


def _spellings(character: str) -> str:
    """Returns a pattern for it in plain text, a URL, JSON, HTML and a shell's quotes."""
    if character.isascii() and character.isalnum():
        return character
    in_url = "".join(f"%(?:25)?{byte:02x}" for byte in os.fsencode(character))
    in_json = re.escape(json.dumps(character)[1:-1])
    in_html = re.escape(html.escape(character))
    spellings = [f"(?i:{in_url}|{in_json}|\\\\u{ord(character):04x})", in_html]
    spellings += {" ": [r"\+"], "'": [r"'\\''", "'\"'\"'", "''"]}.get(character, [])
    others = "|".join(each for each in spellings if each != re.escape(character))
    return rf"(?:{others}|\\{{0,3}}{re.escape(character)})"


def _cut_short(value: str, text: str) -> Iterator[Place]:
    """A table cuts a long value at the column's edge. A URL's start tells nothing."""
    if len(value) > _TELLING and "://" not in value:
        for found in re.finditer(rf"({re.escape(value[:_TELLING])}\S*?)(?:\.\.\.|…)", text):
            if value.startswith(found[1]):
                yield found.span(1)


@cache
def _base64_digits(value: str) -> list[str]:
    """For each of the three alignments, returns the digits that depend on the value alone."""
    data = os.fsencode(value)
    encoded = (base64.b64encode(bytes(n) + data).decode() for n in range(3))
    digits = (text[-(-8 * n // 6) : 8 * (n + len(data)) // 6] for n, text in enumerate(encoded))
    return list(filter(None, digits))


@cache
def _base64_run(digits: str) -> re.Pattern[str]:
    """The digits may be wrapped over lines. Those around them hold some of the value's bits."""
    spellings = {"+": "(?:[+-]|%2[Bb])", "/": r"(?:\\?/|_|%2[Ff])"}
    wrapped = f"{_LINE_BREAK}?".join(spellings.get(digit, digit) for digit in digits)
    return re.compile(f"(?<!{_BASE64_DIGIT}){_BASE64_DIGIT}*?{wrapped}{_BASE64_DIGIT}*=*")


def _as_plain_base64(text: str) -> str:
    text = re.sub(_LINE_BREAK, "", text)
    for escape, digit in _BASE64_ESCAPES.items():
        text = text.replace(escape, digit)
    return text


def _holds(run: str, value: str) -> bool:
    """A few digits may match by chance, so the run must decode to text that has the value."""
    digits = _as_plain_base64(run).rstrip("=")
    for start in range(4):  # a wrapped line may begin anywhere in a group of four
        with suppress(ValueError):
            text = base64.b64decode(digits[start:] + "==").decode().strip()
            if len(text) > 2 and text.isprintable() and _escaped(value).search(text):
                return True
    return False
