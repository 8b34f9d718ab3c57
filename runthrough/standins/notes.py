"""What the stage and the stand-ins tell each other, through a folder that only the sandbox has."""

import json
import pickle
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cache
from pathlib import Path
from typing import NamedTuple

from runthrough.programs.description import Catalog

STATE_DIR = Path("/run/stand-ins")
PROGRAMS = STATE_DIR / "bin"

_NOTES = STATE_DIR / "notes.jsonl"
_SETTINGS = STATE_DIR / "settings.pickle"


class Kind(StrEnum):
    USED = auto()  # the text names a stand-in
    ANSWERED = auto()  # a stand-in for a server took a request
    MADE_UP = auto()  # the text says what was given out, that only the real thing would know
    REFUSED = auto()  # as the real program would
    CANNOT_RUN = auto()  # there is no stand-in for what was asked
    DOUBTED = auto()  # the real program may refuse this


class Note(NamedTuple):
    kind: Kind
    text: str


@dataclass(frozen=True, slots=True)
class Settings:
    catalog: Catalog
    real_path: str  # where the programs that are stood in for would be found
    drives: dict[str, Path]  # empty unless the reader is on Windows
    internet_port: int

    def save(self) -> None:
        _SETTINGS.write_bytes(pickle.dumps(self))
        _NOTES.touch()


@cache
def settings() -> Settings:
    loaded: Settings = pickle.loads(_SETTINGS.read_bytes())
    return loaded


def note(kind: Kind, text: str = "") -> None:
    with _NOTES.open("a", encoding="ascii") as file:
        file.write(json.dumps([kind, text]) + "\n")


class NoteReader:
    def __init__(self) -> None:
        self._read = 0

    def take(self) -> list[Note]:
        """The notes since the last call."""
        rows = _NOTES.read_bytes().split(b"\n")[self._read : -1]
        self._read += len(rows)
        return [Note(Kind(kind), text) for kind, text in map(json.loads, rows)]
