"""A call of a tool in `tools.toml`, sorted into subcommands, flags and operands."""

import tomllib
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple, Protocol

from runthrough.pages.spans import Line
from runthrough.programs.arguments import Argument


class Workspace(Protocol):
    """What a tool may look at."""

    def sources_of(self, path: str) -> list[str]:
        """The text of a file that a step saved, or of each that this may be in the repository."""

    def text_of_folder(self, path: str, holding: str) -> str:
        """Of all the files in the repository's folder of this name that holds such a file."""

    def text_of(self, path: str) -> list[Line] | None: ...

    def variable(self, name: str) -> str | None: ...


class Tool(NamedTuple):
    name: str
    subcommands: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    runs: tuple[str, ...] = ()  # the subcommands that hand over to some other program


@cache
def tools() -> dict[str, Tool]:
    """By each command that starts one."""
    tables = tomllib.loads(Path(__file__).with_name("tools.toml").read_text("utf-8"))
    return {
        command: Tool(name, *(tuple(table.get(key, "").split()) for key in Tool._fields[1:]))
        for name, table in tables.items()
        for command in (name, *table.get("also", "").split())
    }


@dataclass(slots=True)
class ToolCall:
    tool: Tool
    words: list[Argument]
    operands: list[Argument] = field(default_factory=list)  # its subcommands first
    options: list[tuple[Argument, Argument | None]] = field(default_factory=list)

    @classmethod
    def of(cls, tool: Tool, words: list[Argument]) -> "ToolCall":
        call, remaining = cls(tool, words), deque(words[1:])
        while remaining and (word := remaining.popleft()).text != "--":
            flag, equals, value = word.text.partition("=")
            if not flag.startswith("-") or flag == "-":
                call.operands.append(word)
            elif equals:
                call.options.append((word.with_text(flag), word.with_text(value)))
            else:
                has_value = remaining and (remaining[0].text[:1] != "-" or remaining[0].text == "-")
                takes = flag in tool.values or flag in tool.reads
                call.options.append((word, remaining.popleft() if takes and has_value else None))
        return call

    @property
    def verb(self) -> str:
        return self.operands[0].text if self.operands else ""

    def starts(self, *words: str) -> bool:
        return tuple(each.text for each in self.operands[: len(words)]) == words

    def has(self, *flags: str) -> bool:
        return any(flag.text in flags for flag, _ in self.options)

    def values(self, *flags: str) -> Iterator[Argument]:
        return (value for flag, value in self.options if value and flag.text in flags)

    def value(self, *flags: str) -> Argument | None:
        return next(self.values(*flags), None)
