"""Decides where the author meant a command to go on or to end, and records each mistake.

A repair needs a line that cannot work as it stands, such as one that would run `--port` as a
program. A line that may be a command is left as the shell reads it.
"""

import re
from bisect import bisect_right

from runthrough.pages.model import Shell
from runthrough.pages.spans import Line, Span, Text
from runthrough.syntax.guessing import KnownPrograms, is_table_row, looks_like_output
from runthrough.syntax.syntax import CONTINUATIONS, Command, ProblemKind, Script, SyntaxProblem

# This is any shell's continuation mark, with whatever would stop it from working.
CONTINUATION = re.compile(r"[\\^`](?:[ \t\xa0]++(?:#[^\n]*)?)?\n")
OPTION = re.compile(r"(?:--?|[\u2013\u2014])[A-Za-z][^\s)]*+(?:\s|$)")

_OPERATOR = re.compile(r"(?:\|\|?|&&)\s.*[^|]$")  # a row of a table also ends in a bar
_DOTTED_SETTING = re.compile(r"\+{0,2}[a-z_]\w*+(?:\.\w++)+=\S")  # no variable's name has a dot
_URL = re.compile(r"""["']?https?://\S""")
_IMAGE = re.compile(r"\w[\w.-]*+/[\w./-]++:[\w${}.-]++(?:\s|$)")
_OPERAND = re.compile(r"""["']?(?:\$\{?\w++\}?|\w[\w.-]*+/[\w./:-]++)["']?(?:\s|$)""")
_HUB_NAME = re.compile(r"\w[\w-]*+/[\w.-]++(?<!\.sh)(?<!\.py)\s++[-\\^`]")
_SYNOPSIS = re.compile(r"\[[A-Za-z. -]{1,40}\](?:\.\.\.)?")
_FLAG_OR_CMDLET = re.compile(r"(?<!\S)--?[A-Za-z]|^\(?[A-Z][a-z]+-[A-Z]")
_COMMENT_LINE = re.compile(r"#|::|@?rem(?:\s|$)", re.IGNORECASE)
_SKETCH = re.compile(r"(?<!\S)(?:\.\.\.$|\u2026$|\[--?\w|\{%)")  # `...`, `[--flag]`, a template
_ELLIPSES = ("...", "\u2026")
_SET_VARIABLES = ("", "export", "set")
_TAKE_NO_COMMAND = ("curl", "mkdir", "cd", "wget")
_SUBCOMMANDS = ("install", "serve", "run", "clone", "download")


class Repairs:
    def __init__(self, source: Text, script: Script, known: KnownPrograms) -> None:
        self._source, self._lines = source, source.lines
        self._script, self._known = script, known
        self._latest: Command | None = None
        self._in_output = False
        self._suspect_quote: int | None = None

    # Pasted output

    def sets_aside_as_output(self, offset: int) -> bool:
        """Moves the line to the script's output, if no statement starts there."""
        row = self._row_of(offset)
        self._in_output = self._is_output(row, self._lines[row].text.strip())
        if self._in_output:
            self._script.output.append(self._lines[row])
        return self._in_output

    def _is_output(self, row: int, text: str) -> bool:
        latest = self._latest
        if self._in_output:  # it goes on until a line is known to be a command
            repeats_program = latest is not None and text.split()[:1] == [latest.name]
            return is_table_row(text) or not (repeats_program or self._known.starts_command(text))
        if text in ("{", "["):
            return not self._known.starts_command(self._next_text(row)[1])
        if latest and OPTION.match(text) and _is_synopsis(latest):
            return True
        return looks_like_output(text)

    def note_start(self, command: Command) -> None:
        self._latest = command

    # Continuations

    def missing_continuation(self, command: Command, offset: int) -> int | None:
        """Returns where the command goes on, if it cannot end at the line break at `offset`."""
        row = self._row_of(offset)
        next_row, text = self._next_text(row)
        if not text or command.here_text is not None:
            return None
        if not self._cannot_start_command(command, next_row, text) or looks_like_output(text):
            return None
        resumed = self._source.starts[next_row] + _indent_of(self._lines[next_row])
        own = self._lines[row].stripped()
        if command.name.startswith("-") or _SKETCH.search(own.text):
            return resumed  # A list of options or a sketch is not meant to be pasted.
        if _is_synopsis(command) or "--help" in own.text:
            return None
        if row > self._row_of(command.end):  # A continuation led to this line, which has no word.
            span, what = own.span, "comment" if own.text else "gap"
        elif next_row == row + 1 or self._is_among_arguments(command, next_row):
            span, what = command.last.span, ""
            span = span if span.line == span.end_line else own.span
        else:
            return None  # Lines that are set apart may be options to choose from.
        other = self._lines[next_row].stripped().span
        self.add(ProblemKind.MISSING_CONTINUATION, span, what, other)
        return resumed

    def _cannot_start_command(self, command: Command, row: int, text: str) -> bool:
        """Tells whether a line makes sense only as a part of the command above it."""
        if _OPERATOR.match(text):
            return not (self._script.shell is Shell.POWERSHELL and text.startswith("| "))
        if command.name in _SET_VARIABLES or command.name in _ELLIPSES:
            return False
        if OPTION.match(text):
            return True
        if _DOTTED_SETTING.match(text):
            return len(command.words) > 1 and "=" in command.last.raw and "=" not in command.name
        if _URL.match(text):
            is_client = command.name.startswith(("curl", "wget"))
            return is_client and not any(_URL.match(word.raw) for word in command.words)
        if not _OPERAND.match(text) or self._known.starts_command(text):
            return False
        if _IMAGE.match(text) and "run" in (word.raw for word in command.words[1:3]):
            return True
        return self._is_among_arguments(command, row) or self._opens_arguments(command, row, text)

    def _opens_arguments(self, command: Command, row: int, text: str) -> bool:
        """Tells whether a name like `acme/chat` is indented just below the command's only line."""
        first = self._row_of(command.start)
        is_indented = _indent_of(self._lines[row]) > _indent_of(self._lines[first])
        return row == first + 1 and is_indented and _HUB_NAME.match(text) is not None

    def _is_among_arguments(self, command: Command, row: int) -> bool:
        """Tells whether a line is indented exactly as the command's last line of arguments is."""
        first, last = self._row_of(command.start), self._row_of(command.last.start)
        indents = [_indent_of(self._lines[each]) for each in (first, last, row)]
        return indents[0] < indents[1] == indents[2]

    def is_continuation(self, mark: re.Match[str], command: Command | None) -> bool:
        """Another shell's mark may also be an argument, as in `grep -c ^` and `cd \\`."""
        if mark[0][0] == CONTINUATIONS[self._script.shell]:
            return True
        row = self._row_of(mark.start())
        next_row, text = self._next_text(row)
        if not text or self._source.text[mark.start() - 1] in "\n=":
            return False
        if OPTION.match(text):
            return True
        if command is None:
            return False
        first_row = self._row_of(command.start)
        return (
            first_row < row
            or _indent_of(self._lines[next_row]) > _indent_of(self._lines[first_row])
            or text.endswith(" " + mark[0][0])
            or self._cannot_start_command(command, next_row, text)
        )

    def follow_continuation(self, mark: re.Match[str], command: Command | None) -> int:
        """Records what is wrong with a mark, and returns the offset at which to read on."""
        text, next_row = mark[0][:-1], self._row_of(mark.start()) + 1
        kind, other = None, None
        if text[0] != CONTINUATIONS[self._script.shell]:
            kind = ProblemKind.WRONG_CONTINUATION
        elif len(text) > 1 and self._is_followed(next_row):
            kind = ProblemKind.SPACE_AFTER_CONTINUATION
        elif len(text) > 1 or next_row == len(self._lines):
            kind = ProblemKind.DANGLING_CONTINUATION
        elif command and self._cannot_be_arguments(command, self._lines[next_row].text):
            kind, other = ProblemKind.SPARE_CONTINUATION, self._lines[next_row].stripped().span
        if kind:
            self.add(kind, self._source.part(mark.start(), mark.end() - 1), text, other)
        return mark.end() - 1 if other else mark.end()

    def _is_followed(self, row: int) -> bool:
        return bool(self._next_text(row - 1)[1])

    def _cannot_be_arguments(self, command: Command, text: str) -> bool:
        """Tells whether a line is a command of its own, which this command cannot take."""
        if not self._known.starts_command(text):
            return False
        first, *rest = text.split()
        if command.name == "export":
            return "=" not in first
        if "install" in (word.raw for word in command.words[1:4]):
            return bool(rest) and rest[0] in _SUBCOMMANDS  # `acme` is a package, `acme serve` not
        is_command = len(rest) > 1 and "=" not in first and "/" not in first
        return is_command and command.name in _TAKE_NO_COMMAND

    # Quotes

    def note_quote(self, start: int, end: int) -> None:
        """Remembers the first quote that spans lines although it opens no JSON or script."""
        if self._suspect_quote is None and self._source.text.find("\n", start, end) >= 0:
            line = self._lines[self._row_of(start)]
            if not line.text.rstrip().endswith(("{", "[", "'")):
                self._suspect_quote = start

    def blamed_for(self, mark: str, start: int) -> int:
        """A missing quote pairs later ones off wrongly, so the one left over is seldom at fault."""
        if self._suspect_quote is None or mark.startswith("<<"):
            return start
        return self._suspect_quote

    def note_unclosed(self, mark: str, start: int, blamed: int) -> None:
        """Records a mark that never closes, unless it stands in a sentence or in pasted output."""
        left_over = self._source.part(start, start + len(mark))
        span = left_over if blamed == start else self._source.part(blamed, blamed + 1)
        problems = self._script.problems
        problems[:] = [problem for problem in problems if problem.line <= span.page_line]
        lines = self._script.unread[0], self._lines[self._row_of(blamed)]
        if any(self._known.starts_command(t) or _FLAG_OR_CMDLET.search(t) for _, t in lines):
            self.add(ProblemKind.UNCLOSED, span, mark, left_over)

    def add(self, kind: ProblemKind, span: Span, text: str, other: Span | None = None) -> None:
        self._script.problems.append(SyntaxProblem(kind, span, text, other))

    # Lines

    def _row_of(self, offset: int) -> int:
        return bisect_right(self._source.starts, offset) - 1

    def _next_text(self, row: int) -> tuple[int, str]:
        """Returns the next line that is neither blank nor a comment, with its row."""
        for index in range(row + 1, len(self._lines)):
            text = self._lines[index].text.strip()
            if text and not _COMMENT_LINE.match(text):
                return index, text
        return len(self._lines), ""


def _is_synopsis(command: Command) -> bool:
    """Tells whether a command ends like `tool [options]`, below which the options are listed."""
    return _SYNOPSIS.fullmatch(command.last.raw) is not None


def _indent_of(line: Line) -> int:
    return len(line.text) - len(line.text.lstrip())
