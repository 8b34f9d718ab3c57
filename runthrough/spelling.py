"""Telling a slip of the keyboard from a different word."""

from collections.abc import Collection, Iterable
from functools import lru_cache


def words(text: str) -> tuple[str, ...]:
    """A long list of names reads better as a paragraph."""
    return tuple(text.split())


def one_typo_apart(first: str, second: str) -> bool:
    """Whether one letter added, dropped, changed or swapped turns one word into the other."""
    if first == second or abs(len(first) - len(second)) > 1:
        return False
    if len(first) > len(second):
        first, second = second, first
    at = next((n for n, letter in enumerate(first) if letter != second[n]), len(first))
    if len(first) < len(second):
        return first[at:] == second[at + 1 :]
    swapped = first[at : at + 2] == second[at : at + 2][::-1]
    return first[at + 1 :] == second[at + 1 :] or (swapped and first[at + 2 :] == second[at + 2 :])


def near_miss(word: str, known: Iterable[str]) -> str | None:
    """The known word that `word` is a slip of, counting case and `-` against `_` as one slip."""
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
    """A name that differs in a digit is a newer sibling (`--http3`), and no slip."""
    meant = near_miss(word, known)
    return meant if meant and _digits(meant) == _digits(word) else None


def _digits(word: str) -> str:
    return "".join(filter(str.isdigit, word))


def suggestion(word: str, known: Collection[str]) -> str:
    """The end of an error message about an unknown name."""
    meant = near_miss(word, known)
    return f"did you mean `{meant}`?" if meant else "known: " + ", ".join(known)


@lru_cache(maxsize=4096)
def _plain(word: str) -> str:
    return word.lower().replace("_", "-").lstrip("-")
