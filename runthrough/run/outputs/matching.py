"""Comparing the output that a page shows with the real one."""

import json
import re
from collections.abc import Callable, Collection
from typing import Any

WILDCARD = "..."
NUMBERS = "numbers"
NUMBERED_ROWS = "numbered-rows"

_NUMBER = re.compile(r"(?<![\w.])-?\d+(?:[.,]\d+)*(?:e[+-]?\d+)?")
# A run of table rows, each with a number as its first column.
ROWS = re.compile(r"(?:^[ \t]*\d+(?:  |\t).*(?:\n|\Z))+", re.MULTILINE)
JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\.\.\.|[-+\w]+(?:\.\d[-+\w]*)?|\S')
_COMMENT_OR_STRING = re.compile(r'("(?:[^"\\]|\\.)*")|//.*|/\*[\s\S]*?\*/|(?<=\s)#.*')
# The frames of a traceback name the reader's own files, so only its last line is compared.
_TRACEBACK = re.compile(r"(Traceback \(most recent call last\):\n)(?:[ \t]+.*\n|\.\.\.\n)*")
# The length of a horizontal rule depends on the width of the terminal.
_RULE = re.compile(r"([-=_─━═])\1{3,}")
_ALWAYS_VARYING = (
    re.compile(r"(?<= at 0x)[0-9a-fA-F]{6,}"),  # the address of a Python object
    re.compile(r"[A-Z]\w\w, \d\d \w{3} \d{4} [\d:]{8} GMT"),  # the date in an HTTP header
    re.compile(r"(?<!\S)(?:\S*: line \d+|-?bash):"),  # bash names a script, or else itself
)
# Pages show or omit these at will: Python's greeting, bash's job notices, and a last bare prompt.
_NOTICE = re.compile(
    r"^(?:Python 3\.\d+.*\s+(?:\[.*\] on \w+\s+)?Type \"help\".*|\(InteractiveConsole\)"
    r"|\[\d+\](?: \d{3,}|[ +-]+(?:Done|Terminated) .*)|(?:\w+>|>>>) ?)$",
    re.MULTILINE,
)
_OF_ONE_RUN = re.compile(
    r"(?<=\[)\d+(?=\])|(?:(?<=pid[ =:])|(?<=pid: ))\d+|(?:[\d/-]{5,10}[ T])?\d\d:\d\d:\d\d[\d.,]*",
    re.IGNORECASE,
)
_END_OF_PYTHON_BLOCK = "\n... \n"
_NOT_JSON = object()
_QUOTED_LENGTH = 120


def difference(shown: str, real: str, varies: Collection[str] = ()) -> str | None:
    """Describes the first way in which the real output is not what the page shows."""
    shown_json, real_json = parse_shown_json(shown), parse_json(real)
    if not is_json(real_json):  # It may be one document on each line.
        shown_json, real_json = (parse_json_lines(shown, parse_shown_json), parse_json_lines(real))
    if is_json(shown_json) and is_json(real_json):
        return json_difference(shown_json, real_json, varies)
    shown, real = shown.replace("<BLANKLINE>", ""), real.replace(_END_OF_PYTHON_BLOCK, "\n")
    shown, real = _essentials(shown, varies), _essentials(real, varies)
    if text_matches(shown, real, varies):
        return None
    if not real.strip():
        return f"the page shows {_quoted(shown.strip())}, but the command printed nothing"
    shown_lines, real_lines = _lines(shown), _lines(real)
    for line, real_line in zip(shown_lines, real_lines, strict=False):
        if line == WILDCARD:
            break
        if not text_matches(line, real_line, varies):
            return f"the page shows {_quoted(line)}, but the command printed {_quoted(real_line)}"
    whole = _comparable(real, varies)
    for line in shown_lines:
        if not _matches(WILDCARD + line + WILDCARD, whole, varies):
            return f"the page shows {_quoted(line)}, which the command did not print"
    return (
        f"the page shows {_quoted(shown.strip())}, but the command printed {_quoted(real.strip())}"
    )


def as_log(shown: str) -> str:
    """A page shows some lines of a log, in order, with its author's process ids and times."""
    lines = (_OF_ONE_RUN.sub(WILDCARD, line) for line in _lines(shown))
    return "\n".join([WILDCARD, *(f"{line}\n{WILDCARD}" for line in lines)])


def _essentials(text: str, varies: Collection[str]) -> str:
    text = _NOTICE.sub("", _TRACEBACK.sub(r"\1", text))
    return ROWS.sub("(numbered rows)\n", text) if NUMBERED_ROWS in varies else text


def text_matches(shown: str, real: str, varies: Collection[str] = ()) -> bool:
    """Spacing does not count, and `...` stands for anything, over any number of lines."""
    return _matches(shown, _comparable(real, varies), varies)


def shows_line(shown: str, line: str) -> bool:
    """Returns whether the page shows that line in words, and not only by a wildcard."""
    rows = (row for row in _lines(shown) if row.replace("…", "").strip("."))
    return any(text_matches(row, line) for row in rows)


def _comparable(text: str, varies: Collection[str]) -> str:
    text = _RULE.sub(r"\1\1\1\1", " ".join(text.replace("…", WILDCARD).split()))
    for pattern in (*_ALWAYS_VARYING, *_patterns_in(varies)):
        text = pattern.sub(lambda found: found[0] and "\0", text)
    return text


def _patterns_in(varies: Collection[str]) -> list[re.Pattern[str]]:
    """Any text that one of these matches stands for any other such text."""
    written = [re.compile(each[1:-1]) for each in varies if re.fullmatch("/.+/", each)]
    return [*written, _NUMBER] if NUMBERS in varies else written


def _matches(shown: str, real: str, varies: Collection[str]) -> bool:
    pieces = shown.replace("…", WILDCARD).split(WILDCARD)
    first, *rest = (_comparable(piece, varies) for piece in pieces)
    if not rest:
        return first == real
    *middle, last = rest
    if not real.startswith(first):
        return False
    position = len(first)
    for piece in middle:
        if (position := real.find(piece, position)) < 0:
            return False
        position += len(piece)
    return real.endswith(last) and len(real) - len(last) >= position


def parse_shown_json(shown: str) -> Any:
    return parse_json(_with_quoted_wildcards(_COMMENT_OR_STRING.sub(r"\1", shown)))


def parse_json_lines(text: str, parse: Callable[[str], Any] | None = None) -> Any:
    """Returns a list with the document on each line, if every line holds one or `...`."""
    documents = []
    for line in _lines(text):
        documents.append((parse or parse_json)(line))
        if not is_json(documents[-1]) and documents[-1] != WILDCARD:
            return _NOT_JSON
    return documents or _NOT_JSON


def _with_quoted_wildcards(shown: str) -> str:
    """Makes JSON of JSON with a bare `...` for keys, items or a value, with or without commas."""
    pieces: list[str] = []
    brackets: list[str] = []
    for token in JSON_TOKEN.findall(shown):
        last = pieces[-1] if pieces else ""
        if token in ("{", "["):
            brackets.append(token)
        elif token in ("}", "]"):
            del brackets[-1:]
            pieces = pieces[:-1] if last == "," and pieces[-2].endswith('"..."') else pieces
        elif token in (WILDCARD, "…"):
            token = '"...": "..."' if brackets[-1:] == ["{"] and last != ":" else '"..."'
        is_beside = '"..."' in (token[-5:], last[-5:])
        if is_beside and last not in ("", "{", "[", ",", ":") and token not in ("}", "]", ",", ":"):
            pieces.append(",")
        pieces.append(token)
    return " ".join(pieces)


def parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return _NOT_JSON


def is_json(value: Any) -> bool:
    return isinstance(value, dict | list)


def json_difference(shown: Any, real: Any, varies: Collection[str], path: str = "") -> str | None:
    """A shown object may leave keys out. A list that ends in `"..."` may leave items out."""
    if shown == WILDCARD:
        return None
    if isinstance(shown, dict) and isinstance(real, dict):
        return _object_difference(shown, real, varies, path)
    if isinstance(shown, list) and isinstance(real, list):
        return _list_difference(shown, real, varies, path)
    if same_kind(shown, real) and _same_value(shown, real, varies):
        return None
    where = f"`{path}`" if path else "the output"
    return f"the page shows {where} as {_quoted(shown)}, but it is {_quoted(real)}"


def same_kind(shown: Any, real: Any) -> bool:
    return type(shown) is type(real) or {type(shown), type(real)} == {int, float}


def _same_value(shown: Any, real: Any, varies: Collection[str]) -> bool:
    if isinstance(shown, str):
        return text_matches(shown, real, varies)
    return bool(shown == real) or text_matches(json.dumps(shown), json.dumps(real), varies)


def _object_difference(
    shown: dict[str, Any], real: dict[str, Any], varies: Collection[str], path: str
) -> str | None:
    for key, value in shown.items():
        inner = f"{path}.{key}" if path else key
        if key == WILDCARD:
            continue
        if key not in real:
            return f"the page shows `{inner}`, which the real output lacks: {_quoted(real)}"
        if key in varies and same_kind(value, real[key]):
            continue
        if found := json_difference(value, real[key], varies, inner):
            return found
    return None


def _list_difference(
    shown: list[Any], real: list[Any], varies: Collection[str], path: str
) -> str | None:
    if WILDCARD in shown[:-1] and len(real) != len(shown):  # items are left out before the end
        gap = shown.index(WILDCARD)
        shown = shown[:gap] + [WILDCARD] * (len(real) - len(shown) + 1) + shown[gap + 1 :]
    is_open = shown[-1:] == [WILDCARD]
    items = shown[:-1] if is_open else shown
    if len(real) < len(items) or (len(real) > len(items) and not is_open):
        where = f"`{path}`" if path else "the list"
        return f"the page shows {where} with {len(items)} items, but it has {len(real)}"
    differences = (
        json_difference(item, real[index], varies, f"{path}[{index}]")
        for index, item in enumerate(items)
    )
    return next(filter(None, differences), None)


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _quoted(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _QUOTED_LENGTH else text[:_QUOTED_LENGTH] + " [cut]"
