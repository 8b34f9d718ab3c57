"""Tells a typo from a different word."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

_NUMBERING = re.compile(r"\d|(?<=[a-z][-_])[a-z](?![a-z])")


def words(text: str) -> tuple[str, ...]:
    """Splits a paragraph of names, which is easier to read than a long list."""
    return tuple(text.split())


def one_typo_apart(first: str, second: str) -> bool:
    """Says whether one letter added, dropped, changed or swapped turns one word into the other."""
    if abs(len(first) - len(second)) > 1:
        return False
    from rapidfuzz.distance import OSA  # Most runs never compare two spellings.

    return OSA.distance(first, second, score_cutoff=1) == 1


def near_miss(word: str, known: Iterable[str]) -> str | None:
    """Returns the known word of which `word` is a typo. Case and `-` against `_` do not count."""
    plain = _plain(word)
    typo = None
    for candidate in known:
        other = _plain(candidate)
        if other == plain:
            return candidate
        if typo is None and len(other) > 3 and one_typo_apart(plain, other):
            typo = candidate
    return typo


def near_miss_in_letters(word: str, known: Iterable[str]) -> str | None:
    """Works like `near_miss`, but takes `--http3` or `team-b` for a sibling of a similar name."""
    meant = near_miss(word, known)
    return meant if meant and _NUMBERING.findall(meant) == _NUMBERING.findall(word) else None


def suggestion(word: str, known: Collection[str]) -> str:
    """Returns the end of an error message about an unknown name."""
    meant = near_miss(word, known)
    return f"did you mean `{meant}`?" if meant else "known: " + ", ".join(known)


@lru_cache(maxsize=4096)
def _plain(word: str) -> str:
    return word.lower().replace("_", "-").lstrip("-")
