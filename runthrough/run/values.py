"""What a reader supplies: values for a page's placeholders, and environment variables."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from runthrough.errors import UsageError
from runthrough.run.secrets.masking import secrets_in


@dataclass(frozen=True, slots=True)
class Values:
    placeholders: Mapping[str, str] = field(default_factory=dict)  # by their text on the page
    variables: Mapping[str, str] = field(default_factory=dict)
    secret: frozenset[str] = frozenset()  # the values that no report may show

    def fill(self, text: str) -> str:
        """Replaces each placeholder once, by its value as it stands."""
        names = sorted(self.placeholders, key=len, reverse=True)
        pattern = "|".join(map(re.escape, names)) or "(?!)"
        return re.sub(pattern, lambda found: self.placeholders[found[0]], text)


def read_values(placeholders: Iterable[str], variables: Iterable[str]) -> Values:
    """Each is `NAME=VALUE`; `env:OTHER` as the value takes a secret from the environment.

    A variable's name alone passes on the one that the runner has. The last of a name counts.
    """
    secret: set[str] = set()

    def resolved(pairs: dict[str, str]) -> dict[str, str]:
        for name, given in pairs.items():
            if given.startswith("env:"):
                if given[4:] not in os.environ:
                    raise UsageError(f"the variable {given[4:]} is not set in the environment")
                pairs[name] = os.environ[given[4:]]
            if given.startswith("env:") and given[4:] != name:
                secret.add(pairs[name])
            secret.update(secrets_in(name, pairs[name]))
        return pairs

    fills, exports = {}, {}
    for text in placeholders:
        name, equals, value = text.partition("=")
        if not (name and equals):
            raise UsageError("a placeholder is given as TEXT=VALUE, such as '<port>=8000'")
        fills[name] = value
    for text in variables:
        name, equals, value = text.partition("=")
        if not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise UsageError(f"`{name}` is not the name of an environment variable")
        exports[name] = value if equals else f"env:{name}"
    return Values(resolved(fills), resolved(exports), frozenset(filter(str.strip, secret)))
