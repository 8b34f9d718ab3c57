"""An argument is one of a command's words, once the shell has expanded it."""

import json
import re
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from runthrough.pages.spans import NOWHERE, Line, Span
from runthrough.syntax.syntax import Word

# This stands in a value for whatever only running the page would reveal.
UNKNOWN = "\ue000"
# The reader's home and starting folder have made-up names, so that neither passes for the other.
HOME = "/\ue001"
START = "/\ue002/\ue002/\ue002/\ue003"

_BARE_UNKNOWN = re.compile(rf'("(?>(?:[^"\\]|\\.)*)"?)|{UNKNOWN}|<[\w -]+>')


class Argument(Struct, frozen=True, cache_hash=True):
    text: str
    word: Word

    @property
    def line(self) -> int:
        return self.word.line

    @property
    def span(self) -> Span:
        """This is its own part of the word, if the word spells it out, as `--flag=value` does."""
        raw = self.word.raw
        start = 0 if raw.startswith(self.text) else raw.rfind(self.text)
        is_spelt_out = self.text and start >= 0
        return self.word.part(start, start + len(self.text)) if is_spelt_out else self.word.span

    @property
    def known(self) -> bool:
        return UNKNOWN not in self.text

    @property
    def integer(self) -> int | None:
        return to_integer(self.text)

    @property
    def written(self) -> str:
        """This is the text as the page has it, without any `--flag=` or outer quotes."""
        raw = self.word.raw
        if '{"' in raw and self.text in raw and "{" not in self.text:  # It is a value in JSON.
            return self.text
        if raw.startswith("-") and "=" in raw and not self.text.startswith("-"):
            raw = raw.partition("=")[2]
        return raw[1:-1] if len(raw) > 1 and raw[0] == raw[-1] and raw[0] in "'\"" else raw

    @property
    def lines(self) -> list[Line]:
        """These are the page's lines on which a word stands that holds a script or a file."""
        word, lines, start = self.word, [], 0
        raws = word.raw.split("\n")
        for index, row in enumerate(self.text.split("\n")):
            raw = raws[min(index, len(raws) - 1)]
            at, length = (raw.index(row), len(row)) if row in raw else (0, len(raw))
            lines.append(Line.at(word.part(start + at, start + at + length), row))
            start += len(raw) + 1 if index < len(raws) - 1 else 0
        return lines

    @classmethod
    def of(cls, lines: Sequence[Line]) -> "Argument":
        """Returns the text of a file or a here-document as one argument."""
        word = Word.of(lines)
        return cls(word.raw, word)

    def under(self, folder: str) -> "Argument":
        """Returns this path as seen from the folder, if it is relative."""
        is_absolute = self.text.startswith(("/", "\\", UNKNOWN)) or self.text[1:2] == ":"
        return self if is_absolute else self.with_text(f"{folder}/{self.text}")

    def with_text(self, text: str) -> "Argument":
        return Argument(text, self.word)


def literal(text: str, span: Span = NOWHERE) -> Argument:
    """Returns an argument that no word of the page spells out, such as a default."""
    return Argument.of([Line.at(span, text)])


def to_integer(text: str) -> int | None:
    return int(text) if text.isascii() and text.isdigit() and len(text) < 19 else None


def to_number(text: str) -> float | None:
    return (
        float(text) if re.fullmatch(r"-?(?:\d{1,18}(?:\.\d*)?|\.\d+|inf)", text, re.ASCII) else None
    )


class Json(Struct, frozen=True):
    value: Any = None
    error: str = ""  # With no error and no value, too much of the text is unknown.
    error_row: int = 0


def read_json(text: str) -> Json:
    """Reads JSON in which unknown values and `<placeholders>` may stand."""
    if text.lstrip().startswith(UNKNOWN):
        return Json()
    if UNKNOWN in text or "<" in text:
        text = _BARE_UNKNOWN.sub(lambda found: found[1] or f'"{UNKNOWN}"', text)
    try:
        return Json(json.loads(text))
    except json.JSONDecodeError as error:
        around = text[max(error.pos - 12, 0) : error.pos + 12]
        if UNKNOWN in around or "..." in around or "\u2026" in around:
            return Json()
        near = " ".join(text[max(error.pos - 15, 0) : error.pos + 20].split())
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        return Json(None, f"{cause[0].lower()}{cause[1:]} near `{near}`", error.lineno - 1)
    except (RecursionError, ValueError):
        return Json()


def read_yaml(text: str) -> dict[str, Any] | None:
    """Returns a YAML mapping with every value as text, or None if the text is no mapping."""
    import yaml  # It is slow to import, and few pages need it.

    try:
        document = yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError):
        return None
    return document if isinstance(document, dict) else None
