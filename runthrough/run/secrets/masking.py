"""Which values are secrets, and keeping them out of reports."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote

from runthrough.errors import UsageError
from runthrough.run.secrets.disguises import SHORT, places_of

MASK = "***"

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# These are matched against a name's words, in lower case and with spaces between them.
_CREDENTIAL = re.compile(
    r"(?:passw(?:or)?d|passphrase|secret|credential|(?:api|access|private) ?key)s?\b"
    r"|(?<!by)(?<!com)pass\b|\bcreds\b|. pwd\b|token$"
)
_MAY_BE_CREDENTIAL = re.compile(r"(?:token|key)\b|\b(?:auth|authorization|pwd|pat|sig|cookie)\b")
_ABOUT_A_CREDENTIAL = re.compile(
    r" (?:file|path|dir|sock|url|uri|endpoint|host|name|user|username|type|method|mode|provider)$"
)
_SWITCH = re.compile(r"|-?[01]|true|false|yes|no|on|off|none|null|empty", re.IGNORECASE)
_PLAIN = re.compile(r"[A-Za-z]+|[\d.]+")
# A proxy is often written without its scheme, and a password may hold a bare `@` or `/`.
_LOGIN = re.compile(
    r"(?:://|^(?!\S*://))(?P<user>[^\s/:]*?)"
    r"(?::(?!\d+/)(?P<password>(?:(?!://)\S)*))?@(?=[\w\[])"
)
_FIELD = re.compile(r"""(?<![\w-])([\w-]+)(?:=|": *)["']?(?=([^\s&;,"']+))""")
_AFTER_SCHEME = re.compile(r"\b(?:Bearer|Basic) +([\w.~+/=-]{8,})")
_LONGEST_USER_NAME = 15  # a longer one, in a URL, is a token
_URL_PATH = re.compile(r"\bhttps?://[^\s/]+(/\S*)")
_TOKEN_IN_PATH = re.compile(
    r"/(?=[\w-]*\d)(?=[\w-]*[A-Za-z])((?=[\w-]*[^\W_]{12})[\w-]{16,})(?![^/])"
)


class Secrets:
    """It masks the values given, those of the variables named, and any that look secret."""

    def __init__(self, names: Iterable[str] = (), given: Iterable[str] = ()) -> None:
        values = {*given, *(each for pair in os.environ.items() for each in secrets_in(*pair))}
        for name in names:
            if not os.environ.get(name, "").strip():
                raise UsageError(f"the secret {name} is not set in the environment")
            values.add(os.environ[name])
        # A key file may be printed line by line.
        lines = {line for value in values for line in value.splitlines() if len(line) > SHORT}
        self._values = {value.strip() for value in values | lines} - {""}

    def mask(self, text: str) -> str:
        """Secrets that overlap get one mask, so that no part of either is left."""
        pieces, position = [], 0
        for start, end in sorted(places_of(self._values, text)):
            if start >= position:
                pieces += [text[position:start], MASK]
            position = max(position, end)
        return "".join(pieces) + text[position:]


def secrets_in(name: str, value: str) -> Iterator[str]:
    """Yields the value if it sounds secret, and any password or token inside it."""
    found = [text for key, text in [(name, value), *_FIELD.findall(value)] if _is_secret(key, text)]
    found += _AFTER_SCHEME.findall(value)
    for login in _LOGIN.finditer(value):
        is_url = login[0].startswith("://")
        if is_url or "proxy" in name.lower():
            found += filter(None, [login["password"]])
            is_alone = login["password"] is None and "http" in value[: login.start()]
            found += [login["user"]] if is_alone or len(login["user"]) > _LONGEST_USER_NAME else []
    found += (each for path in _URL_PATH.findall(value) for each in _TOKEN_IN_PATH.findall(path))
    yield from (spelling for text in found for spelling in {text, unquote(text)})


def _is_secret(name: str, value: str) -> bool:
    """`MYSQL_PWD=abc` is a secret. `SORT_KEY=name`, `USE_AUTH=true` and `KEY_FILE` are settings."""
    words = " ".join(_WORDS.findall(name)).lower()
    if name == "PWD" or _SWITCH.fullmatch(value.strip()) or _ABOUT_A_CREDENTIAL.search(words):
        return False
    if Path(value).is_absolute() and os.access(value, os.F_OK):  # the secret is in that file
        return False
    is_setting = len(value) <= SHORT and _PLAIN.fullmatch(value)
    return bool(_CREDENTIAL.search(words) or (_MAY_BE_CREDENTIAL.search(words) and not is_setting))
