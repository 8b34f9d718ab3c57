"""A page as data. Line numbers start at 1; included text carries the line that includes it."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct

from runthrough.pages.prompts import split_prompt
from runthrough.pages.spans import NOWHERE, Span, Text
from runthrough.pages.spans import Line as Line


class Shell(StrEnum):
    BASH = "bash"
    CMD = "cmd"
    POWERSHELL = "powershell"


_NAMES_OF_SHELLS = {
    Shell.BASH: "bash sh zsh ksh shellscript shell-script",
    Shell.CMD: "bat batch batchfile cmd dos dosbatch winbatch doscon",
    Shell.POWERSHELL: "powershell pwsh ps1 ps posh ps1con pwsh-session powershell-session",
}
SHELL_LANGUAGES = {
    name: shell for shell, names in _NAMES_OF_SHELLS.items() for name in names.split()
}
CONSOLE_LANGUAGES = frozenset(
    ["console", "shell", "terminal", "shellsession"]
    + [f"{shell}-session" for shell in ("shell", "sh", "bash", "zsh")]
)
PYTHON_LANGUAGES = frozenset(["python", "python3", "py"])
DOCTEST_LANGUAGES = frozenset(["pycon", "pycon3", "python-repl", "python-console", "doctest"])
RUNNABLE_LANGUAGES = frozenset(
    [*SHELL_LANGUAGES, *CONSOLE_LANGUAGES, *PYTHON_LANGUAGES, *DOCTEST_LANGUAGES]
)
TEXT_LANGUAGES = frozenset(["", "text", "txt", "plain", "plaintext", "none"])
PLAIN_LANGUAGES = TEXT_LANGUAGES | {"output", "log"}
# Blocks in these languages show other text, fences and all.
QUOTING_LANGUAGES = frozenset(["markdown", "md", "mdx", "diff", "rst"])
# In these, a shell's prompt is only shown.
_NEVER_COMMANDS = QUOTING_LANGUAGES | PYTHON_LANGUAGES | DOCTEST_LANGUAGES | {"output", "log"}


class Directive(Struct, frozen=True):
    """`<!-- runthrough: NAME [argument] -->`"""

    name: str
    argument: str
    line: int
    span: Span = NOWHERE


class Tab(Struct, frozen=True, eq=False):
    """A tab, a dropdown or a `<details>`. Neighbours share a `group`."""

    label: str
    line: int
    group: int
    is_dropdown: bool = False
    span: Span = NOWHERE


class Section(Struct, frozen=True, eq=False):
    title: str
    level: int
    line: int
    parent: "Section | None" = None
    span: Span = NOWHERE  # of its title

    def lineage(self) -> Iterator["Section"]:
        """This section, then those that contain it."""
        section: Section | None = self
        while section is not None:
            yield section
            section = section.parent


class Prose(Struct, frozen=True, eq=False):
    """A paragraph, a list item or a table row, as Markdown."""

    lines: tuple[Line, ...]
    text: str
    section: Section
    tabs: tuple[Tab, ...]

    @property
    def line(self) -> int:
        return self.lines[0].number

    def line_at(self, offset: int) -> int:
        return self.lines[self.text.count("\n", 0, offset)].number

    @property
    def span(self) -> Span:
        return self.lines[0].span.to(self.lines[-1].span)

    def span_of(self, text: str, start: int = 0) -> Span:
        """Where `text` first stands from `start` on, or else the whole paragraph."""
        source = Text(self.lines)
        start = source.text.find(text, start)
        return source.part(start, start + len(text)) if start >= 0 else self.span


class Block(Struct, frozen=True, eq=False):
    """A block of code or output."""

    language: str  # in lower case
    title: str
    line: int  # of the opening fence, or whatever else opens it
    end_line: int  # of the closing fence, or else of its last line
    fence: str  # empty in a format that has none
    closed: bool
    lines: tuple[Line, ...]
    section: Section
    tabs: tuple[Tab, ...]  # outermost first
    lead_in: tuple[Prose, ...]  # the prose since the last block, heading or tab
    directives: tuple[Directive, ...]
    opening: Line = Line(0, "")
    span: Span = NOWHERE  # from fence to fence
    is_cell: bool = False  # A notebook runs its code cells, whatever the text around them says.

    @property
    def text(self) -> str:
        """The text that the copy button gives."""
        return "".join(line.text + "\n" for line in self.lines)

    @property
    def shell(self) -> Shell | None:
        """The shell that the language names. `console` and `shell` name none: they suit any."""
        return SHELL_LANGUAGES.get(self.language)

    @property
    def is_commands(self) -> bool:
        """Whether its language, or a `$` prompt at its start, says that it is for a shell."""
        if self.language in SHELL_LANGUAGES or self.language in CONSOLE_LANGUAGES:
            return True
        if self.language in _NEVER_COMMANDS:
            return False
        # Other prompts could as well open a menu, a comment or the view inside a container.
        first = self.first_code
        return "$" in first and split_prompt(first)[0][-2:-1] == "$"

    @property
    def first_code(self) -> str:
        """The first line that is neither blank nor a `#` comment, without its margin."""
        for line in self.lines:
            if (text := line.text.strip()) and text[0] != "#":
                return text
        return ""

    @property
    def is_hidden(self) -> bool:
        return self.directive("hidden") is not None

    @property
    def is_python(self) -> bool:
        return self.language in PYTHON_LANGUAGES

    def directive(self, name: str) -> Directive | None:
        for found in self.directives:
            if found.name == name:
                return found
        return None


Changes = Mapping[int, Sequence[str]]  # a line's number, and the lines that take its place


class Cells(Protocol):
    """Leads from a page's lines back to its file, where they are not the file's own lines."""

    def in_cell(self, span: Span) -> Span:
        """The same place, with its cell, and with lines and columns as that cell has them."""

    def in_file(self, span: Span) -> Span: ...

    def source_line(self, number: int) -> str: ...

    def changed(self, changes: Changes) -> str:
        """The file's text, with these changes made."""


class Page(Struct, eq=False):
    path: Path
    lines: list[str]  # the file's own lines, without their endings; or those of its cells
    settings: dict[str, Any] = {}  # front matter under `runthrough:`
    blocks: list[Block] = []
    prose: list[Prose] = []
    sections: list[Section] = []
    tabs: list[Tab] = []
    directives: list[Directive] = []
    # Faults in the instructions to the tester, such as a misspelt directive. The text is the cause.
    problems: list[Line] = []
    missing_includes: list[Line] = []  # those problems that are includes
    included: dict[str, list[str]] = {}  # each file's lines, by its path
    text: str = ""  # all of the file
    cells: Cells | None = None

    def add_problem(self, span: Span, cause: str) -> None:
        self.problems.append(Line.at(span, cause))

    def block_after(self, block: Block) -> Block | None:
        index = bisect_right(self.blocks, block.line, key=lambda each: each.line)
        return self.blocks[index] if index < len(self.blocks) else None

    def span_of_line(self, number: int) -> Span:
        """Returns the span of the line, without its margins."""
        return Line(number, "".join(self.lines[number - 1 : number])).stripped().span

    def place(self, span: Span) -> Span:
        """Returns the span as a report names it. In a notebook, that is within its cell."""
        return self.cells.in_cell(span) if self.cells else span

    def quote(self, place: Span) -> str:
        """The line of the source at which a place starts."""
        if self.cells:
            return self.cells.source_line(place.page_line)
        return "".join(self.included.get(place.path, self.lines)[place.line - 1 : place.line])

    @property
    def method(self) -> str | None:
        """The speculation method that the front matter says this page teaches."""
        method = self.settings.get("method")
        return method if isinstance(method, str) else None

    @property
    def separates_python(self) -> bool:
        """Whether each Python block is a program of its own, and not a turn in one session."""
        return self.settings.get("python") == "separate"

    @property
    def is_strict(self) -> bool:
        """Whether the front matter asks that warnings count as errors."""
        return self.settings.get("strict") is True
