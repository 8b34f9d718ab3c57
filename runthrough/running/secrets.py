"""Keeping secrets from the environment out of reports."""

import json
import os
import re
from collections.abc import Iterable
from urllib.parse import quote

from runthrough.errors import UsageError

MASK = "***"

_SECRET_NAME = re.compile(r"(?:^|_)(?:TOKEN|SECRET|PASSWORD|(?:API|ACCESS)_?KEY)$", re.IGNORECASE)
# A shorter value under such a name is a setting, and masking it would garble ordinary output.
_SHORTEST_GUESSED = 8


class Secrets:
    """The values of the variables named, and of those whose names give them away."""

    def __init__(self, names: Iterable[str] = (), given: Iterable[str] = ()) -> None:
        values = set(given) | {
            value
            for name, value in os.environ.items()
            if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_GUESSED
        }
        for name in names:
            if not os.environ.get(name, "").strip():
                raise UsageError(f"the secret {name} is not set in the environment")
            values.add(os.environ[name])
        spellings = {spelling for value in values for spelling in _spellings(value)}
        self._longest_first = sorted(spellings, key=len, reverse=True)

    def mask(self, text: str) -> str:
        for secret in self._longest_first:
            text = text.replace(secret, MASK)
        return text


def _spellings(value: str) -> list[str]:
    """The value as plain text, in JSON and in a URL; each long line too, for a key file."""
    lines = [line.strip() for line in value.splitlines() if len(line) >= _SHORTEST_GUESSED]
    return [value.strip(), json.dumps(value)[1:-1], quote(value, safe=""), *lines]
