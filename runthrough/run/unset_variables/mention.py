"""A mention is one place where a block reads or sets a variable."""

from enum import Enum, auto
from typing import NamedTuple

ANY = "*"  # what `source` or `eval` may set


class Scope(Enum):
    ENVIRONMENT = auto()  # with all of bash's and cmd's variables
    POWERSHELL = auto()
    PYTHON = auto()


class Mention(NamedTuple):
    name: str
    scope: Scope
    line: int
    sets: bool = False
    is_quoted: bool = False  # only another program would expand it, as in `bash -c '...'`
