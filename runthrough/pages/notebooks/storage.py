"""A notebook's cells, and where in its JSON the text of each is kept."""

import json
import json.scanner
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import nbformat

from runthrough.pages.files import PageError, split_rows

_CHARACTER = re.compile(r"\\ud[89ab]\w\w\\ud[c-f]\w\w|\\u\w{4}|\\.|.", re.IGNORECASE)


class _Placed(str):
    """A string of the JSON. `start` and `end` take in its quotes."""

    start: int
    end: int


@dataclass(frozen=True, eq=False)
class Stored:
    """Text that the JSON holds as one string, or as a list of them."""

    pieces: list[_Placed]
    is_list: bool

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    @cached_property
    def row_places(self) -> list[int]:
        """For each line of the text, where in the file the string that starts it is written."""
        ends = list(accumulate(map(len, self.pieces)))
        starts = list(accumulate(map(len, split_rows(self.text)), initial=0))[:-1]
        return [self.pieces[bisect_right(ends, start)].start for start in starts]

    def offset_in(self, file: str, offset: int) -> int:
        """Where in the file this character of the text is written."""
        for piece in self.pieces:
            if offset < len(piece):
                written = _CHARACTER.findall(file, piece.start + 1, piece.end - 1)
                return piece.start + 1 + sum(map(len, written[:offset]))
            offset -= len(piece)
        return self.pieces[-1].end - 1

    def rewritten(self, file: str, text: str) -> tuple[int, int, str]:
        """The part of the file to replace, and with what. Lines that stay are spelt as before."""
        first, last = self.pieces[0], self.pieces[-1]
        spelt = {str(piece): file[piece.start : piece.end] for piece in self.pieces}
        rows = split_rows(text) if self.is_list else [text]
        before = file[max(first.start - 200, 0) : first.start]
        separator = "," + before[len(before.rstrip()) :]
        if len(self.pieces) > 1:
            separator = file[first.end : self.pieces[1].start]
        written = (spelt.get(row) or json.dumps(row, ensure_ascii=file.isascii()) for row in rows)
        return first.start, last.end, separator.join(written)


class Cell(NamedTuple):
    kind: str
    source: Stored
    printed: Stored | None  # its saved standard output


class Notebook(NamedTuple):
    cells: list[Cell]
    language: str
    settings: Any  # what its metadata has under `runthrough`


def load(text: str, path: Path) -> Notebook:
    """Jupyter opens many a notebook that fails its schema, so none is held to it."""
    if not text.removeprefix("\ufeff").strip():  # An editor makes a new notebook so.
        return Notebook([], "python", None)
    try:
        document = _loads(text)
        version = nbformat.reader.get_version(document)[0]  # type: ignore[no-untyped-call]
        if version != nbformat.current_nbformat:
            advice = "Jupyter converts it when it is saved"
            raise PageError(f"{path}: not a notebook of version 4; {advice}")
        notebook = nbformat.from_dict(document)  # type: ignore[no-untyped-call]
        metadata = notebook.get("metadata", {})
        language = metadata.get("kernelspec", {}).get("language")
        language = language or metadata.get("language_info", {}).get("name") or "python"
        return Notebook(list(_cells(notebook.cells)), language.lower(), metadata.get("runthrough"))
    except (ValueError, RecursionError) as error:
        raise PageError(f"{path}: not valid JSON: {error}") from error
    except (AttributeError, TypeError) as error:
        raise PageError(f"{path}: not a notebook: {error}") from error


def _loads(text: str) -> Any:
    def parse_string(text: str, start: int, strict: bool) -> tuple[str, int]:
        value, end = json.decoder.scanstring(text, start, strict)  # type: ignore[attr-defined]
        placed = _Placed(value)
        placed.start, placed.end = start - 1, end
        return placed, end

    decoder: Any = json.JSONDecoder()
    decoder.parse_string = parse_string
    decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    return decoder.decode(" " + text[1:] if text.startswith("\ufeff") else text)


def _cells(cells: Any) -> Iterator[Cell]:
    for cell in cells:
        streams = [each.text for each in cell.get("outputs", []) if each.get("name") == "stdout"]
        printed = _stored(streams[0]) if len(streams) == 1 else None
        yield Cell(cell.cell_type, _stored(cell.source), printed)


def _stored(value: Any) -> Stored:
    pieces = value if isinstance(value, list) else [value]
    if not all(isinstance(piece, _Placed) for piece in pieces):
        raise TypeError("a cell holds something other than text")
    return Stored(pieces, isinstance(value, list))
