"""Quotes pieces of a page in a message."""

from collections.abc import Iterable

from runthrough.programs.arguments import HOME, START, UNKNOWN

_LONGEST_QUOTE = 90


def code(text: object) -> str:
    shown = " ".join(str(text).split()).replace(START, ".").replace(HOME, "~")
    shown = shown.replace(UNKNOWN, "\u2026")
    if len(shown) > _LONGEST_QUOTE:
        shown = shown[: _LONGEST_QUOTE - 1] + "\u2026"
    return f"`` {shown} ``" if "`" in shown else f"`{shown}`"


def listing(items: Iterable[object], word: str = "and", most: int = 4) -> str:
    """Returns the items as prose, such as "`a`, `b` and `c`"."""
    texts = [code(item) for item in dict.fromkeys(items)]
    if len(texts) > most:
        texts[most:] = [f"{len(texts) - most} more"]
    return texts[0] if len(texts) == 1 else f"{', '.join(texts[:-1])} {word} {texts[-1]}"
