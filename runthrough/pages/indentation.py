"""Margins of spaces and tabs."""

from runthrough.pages.spans import Line


def indent_of(text: str, tab: int = 4) -> int:
    margin = len(text) - len(text.lstrip(" \t"))
    return len(text[:margin].expandtabs(tab)) if margin else 0


def dedented(line: Line, width: int, tab: int = 4, start: int = 0) -> Line:
    """The line from `start` on, less up to `width` columns of its margin."""
    column, text = 0, line.text
    while start < len(text) and column < width and text[start] in " \t":
        column += tab - column % tab if text[start] == "\t" else 1
        start += 1
    return line.cut(start)


def without_margin(lines: list[Line], tab: int = 4) -> list[Line]:
    width = min((indent_of(line.text, tab) for line in lines if line.text.strip()), default=0)
    return [dedented(line, width, tab) for line in lines]
