"""What the three shells' lexers share: lines, continuations, and building words into commands."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from typing import ClassVar

from runthrough.pages.model import Shell
from runthrough.pages.spans import Line, Span, Text
from runthrough.syntax.guessing import KnownPrograms, is_table_row, looks_like_output
from runthrough.syntax.intent import (
    OPTION,
    belongs_to,
    cannot_take,
    is_surely_command,
    is_synopsis,
    is_whole,
)
from runthrough.syntax.syntax import (
    CONTINUATIONS,
    Command,
    Part,
    Placeholder,
    ProblemKind,
    Redirection,
    Script,
    Statement,
    SyntaxProblem,
    Word,
)

LINE_END = r"(?P<line_end>[\\^`](?:[ \t\xa0]+(?:\#[^\n]*)?)?\n)"
PLACEHOLDER = r"(?P<placeholder><[A-Za-z/](?:[\w ./:,'|=*()~-]{0,80}[\w./*)])?>)"

# The group is not possessive, which Python 3.11.2 would match wrongly.
_PLAIN_WORDS = re.compile(r" *+(?:[\w./:=,+-]++(?: ++|(?=\n)))+", re.ASCII)
_CASE_LABEL = re.compile(r"[^\s()]+\)")
_LONE_URL = re.compile(r" +https?://\S+")


class Lexer:
    """A subclass gives `TOKENS`, and a method `on_NAME` for each of its named groups."""

    SHELL: ClassVar[Shell]
    TOKENS: ClassVar[re.Pattern[str]]
    COMMENT: ClassVar[re.Pattern[str]] = re.compile("#")

    def __init__(self, lines: Sequence[Line], known: KnownPrograms) -> None:
        self.lines, self.known = lines, known
        self.source = Text(lines)
        self.text, self.starts = self.source.text, self.source.starts
        self.position = 0
        self.row = 0  # an index into `lines`
        self.script = Script(self.SHELL)
        self.command: Command | None = None
        self.parts: list[Part] = []
        self.word_start = 0
        self.word_row = 0
        self.redirection = ""
        self.comments: list[Line] = []
        self.piped_from: Command | None = None
        self.depth = 0  # of branches and loops
        self.subshells: tuple[int, ...] = ()
        self.statement_start: tuple[int, int] | None = None  # its row, and its first command
        self.in_output = False
        self.resumes_at = 0  # the row that a mended continuation joins on
        self.spanning_quotes: list[int] = []  # where each quote of several lines opens

    def parse(self) -> Script:
        self.start_line()
        while self.position < len(self.text):
            if self.command and self.command.words and not self.parts and not self.redirection:
                self._take_plain_words(self.command)
            token = self.TOKENS.match(self.text, self.position)
            assert token is not None, "the last alternative of TOKENS takes any character"
            if not self.parts:
                self.word_start, self.word_row = self.position, self.row
            self.position = token.end()
            getattr(self, f"on_{token.lastgroup}")(token)
        self.end_command(len(self.text))
        self._end_statement()
        return self.script

    # Words and commands

    def _take_plain_words(self, command: Command) -> None:
        """Most arguments need no thought in any shell, and taking them in a run halves the time."""
        run = _PLAIN_WORDS.match(self.text, self.position)
        if run and (texts := run[0].split()):
            line, start = self.lines[self.row].number, self.position
            for text in texts:
                start = self.text.index(text, start)
                command.words.append(Word((text,), text, line, self.source, start))
                start += len(text)
            command.last = command.words[-1]
            self.position = run.end()

    def on_text(self, token: re.Match[str]) -> None:
        self.parts.append(token[0])

    on_other = on_text

    def on_space(self, token: re.Match[str]) -> None:
        self.end_word(token.start())

    def on_placeholder(self, token: re.Match[str]) -> None:
        self.parts.append(Placeholder(token[0]))

    def on_redirection(self, token: re.Match[str]) -> None:
        self.end_word(token.start())
        self.redirection = "" if token[0][-2:-1] == "&" and token[0][-1] != ">" else token[0]

    def on_operator(self, token: re.Match[str]) -> None:
        self.end_command(token.start(), token[0])

    def on_comment(self, token: re.Match[str]) -> None:
        if self.parts:
            self.parts.append("#")
            self.position = token.start() + 1
        else:
            comment = Line.at(self.source.part(*token.span()), token[0])
            self.script.comments.append(comment)
            (self.command.comments if self.command else self.comments).append(comment)

    def end_word(self, end: int) -> None:
        if not self.parts:
            return
        line, start = self.lines[self.word_row].number, self.word_start
        word = Word(tuple(self.parts), self.text[start:end], line, self.source, start)
        self.parts = []
        if self.command is None:
            self.command = Command(word, word, comments=self.comments, subshells=self.subshells)
        command = self.command
        command.last = word
        if self.redirection:
            command.redirections.append(Redirection(self.redirection, word))
            self.redirection = ""
        else:
            self.add_word(command, word)

    def add_word(self, command: Command, word: Word) -> None:
        command.words.append(word)

    def end_command(self, end: int, terminator: str = "") -> None:
        self.end_word(end)
        command, self.command, self.redirection = self.command, None, ""
        if command is None:
            return
        self.comments = []
        if command.words or command.assignments:
            commands = self.script.commands
            after_failure = bool(commands) and commands[-1].terminator == "||"
            command.conditional = command.conditional or self.depth > 0 or after_failure
            command.terminator, command.piped_from = terminator, self.piped_from
            self.finish(command)
            commands.append(command)
        self.piped_from = command if terminator == "|" else None

    def finish(self, command: Command) -> None:
        """A subclass's last look at a whole command."""

    # Lines

    def span_of_row(self, row: int) -> Span:
        return self.lines[min(row, len(self.lines) - 1)].stripped().span

    def go_to_row(self, row: int) -> None:
        self.row = min(row, len(self.lines))
        self.position = self.starts[self.row]

    def jump(self, position: int) -> None:
        """Moves past a token that may span lines."""
        self.position = position
        self.row = bisect_right(self.starts, position) - 1

    def start_line(self) -> None:
        """Passes over blank lines, comments and pasted output, up to the next command."""
        while self.row < len(self.lines):
            line = self.lines[self.row]
            text = line.text.strip()
            if not text:
                self.comments = []
            elif self.COMMENT.match(text):
                self.comments.append(line.stripped())
                self.script.comments.append(self.comments[-1])
            elif self._is_output(text) or self._follows_synopsis(text):
                self.in_output = True
                self.script.output.append(line)
            else:
                self.in_output = False
                self.statement_start = self.statement_start or (self.row, len(self.script.commands))
                if OPTION.match(text) or _LONE_URL.fullmatch(line.text):
                    self._note_stranded(text)
                return
            self.go_to_row(self.row + 1)

    def _is_output(self, text: str) -> bool:
        if self.in_output:
            # The block's own program is known too, but not the one that `pip list` lists.
            is_again = any(last.name == text.split()[0] for last in self.script.commands[-1:])
            return is_table_row(text) or not (is_again or self.known.starts_command(text))
        if self.depth and _CASE_LABEL.match(text):
            return False
        if text in ("{", "[") and not self.depth:
            return not self.known.starts_command(self._next_text(self.row + 1)[1])
        return looks_like_output(text)

    def _follows_synopsis(self, text: str) -> bool:
        return bool(OPTION.match(text)) and any(map(is_synopsis, self.script.commands[-1:]))

    def _note_stranded(self, text: str) -> None:
        before = self.script.commands[-1].last.span if self.script.commands else None
        first = text.split()[0]
        self.problem(
            ProblemKind.STRANDED_OPTIONS, self.lines[self.row].span_of(first), first, before
        )

    def on_newline(self, token: re.Match[str]) -> None:
        self.end_word(token.start())
        if self.command and self._lacks_continuation(self.command):
            self.go_to_row(self.resumes_at)
            return
        self.end_command(token.start())
        self.row += 1
        self.read_here_text()
        goes_on = any(last.terminator in ("|", "&&", "||") for last in self.script.commands[-1:])
        if not (self.depth or self.subshells or goes_on):
            self._end_statement()
        self.start_line()

    def _end_statement(self) -> None:
        row, first = self.statement_start or (0, len(self.script.commands))
        if commands := self.script.commands[first:]:
            self.script.statements.append(Statement(self.lines[row : self.row], commands))
        self.statement_start = None

    def read_here_text(self) -> None:
        """Bash reads a here-document's lines at this point."""

    def _lacks_continuation(self, command: Command) -> bool:
        """Whether the next line plainly belongs to this command. Records the problem if so."""
        row, text = self._next_text(self.row + 1)
        if not text or command.here_text is not None or not self.takes_next_line(command, text):
            return False
        if looks_like_output(text) or "--help" in self.lines[self.row].text:
            return False
        if command.name.startswith("-"):
            self.resumes_at = row
            return True
        if row > self.row + 1 and command.line == command.end_line and self.script.commands:
            # Set apart from a whole command: a list of options to choose from, perhaps.
            return False
        between = self.lines[self.row].text.strip()
        kind = "comment" if "#" in between and between.startswith("#") else "" if between else "gap"
        span = self.span_of_row(self.row) if kind else command.last.span
        span = span if span.line == span.end_line else self.span_of_row(self.row)
        self.problem(ProblemKind.MISSING_CONTINUATION, span, kind, self.span_of_row(row))
        self.resumes_at = row
        return True

    def takes_next_line(self, command: Command, text: str) -> bool:
        return belongs_to(command, text, self.known)

    def _next_text(self, row: int) -> tuple[int, str]:
        """The next line that is neither blank nor a comment."""
        for index in range(row, len(self.lines)):
            text = self.lines[index].text.strip()
            if text and not self.COMMENT.match(text):
                return index, text
        return len(self.lines), ""

    def on_line_end(self, token: re.Match[str]) -> None:
        mark, trailing = token[0][0], token[0][1:-1]
        row, following = self._next_text(self.row + 1)
        is_own = mark == CONTINUATIONS[self.SHELL]
        if not is_own and not self._meant_to_continue(mark, row, following):
            self.stray_mark(mark, token.start())
            return
        span = self.source.part(token.start(), token.end() - 1)
        if not is_own:
            self.problem(ProblemKind.WRONG_CONTINUATION, span, mark + trailing)
        elif not following:
            self.problem(ProblemKind.DANGLING_CONTINUATION, span, mark + trailing)
        elif trailing:
            self.problem(ProblemKind.SPACE_AFTER_CONTINUATION, span, mark + trailing)
        if trailing or not is_own:
            self.end_word(token.start())
        is_joined = row == self.row + 1 and not self.parts
        if is_joined and self.command and cannot_take(self.command, following, self.known):
            self.problem(
                ProblemKind.SPARE_CONTINUATION, span, mark + trailing, self.span_of_row(row)
            )
            self.end_command(token.start())
        self.row += 1
        if self.command is None and not self.parts and OPTION.match(following):
            self.start_line()

    def _meant_to_continue(self, mark: str, row: int, following: str) -> bool:
        """Another shell's mark may be an argument, as in `grep -c ^` and `cd \\`."""
        command = self.command
        if self.parts or command is None:
            return bool(self.parts and OPTION.match(following))
        if mark == "`" and (not following or self.SHELL is Shell.BASH):
            return bool(following)
        first = self.lines[bisect_right(self.starts, command.first.start) - 1]
        if first is not self.lines[self.row] or belongs_to(command, following, self.known):
            return True
        is_indented = following and _indent_of(self.lines[row]) > _indent_of(first)
        return bool(is_indented) or (len(command.words) > 1 and is_whole(command, self.known))

    def stray_mark(self, mark: str, position: int) -> None:
        """Another shell's continuation mark, which here ends a word such as `c:\\models\\`."""
        self.parts.append(mark)
        self.position = position + 1

    # Problems

    def problem(self, kind: ProblemKind, span: Span, text: str, other: Span | None = None) -> None:
        self.script.problems.append(SyntaxProblem(kind, span, text, other))

    def pass_quote(self, end: int) -> None:
        """Moves past a quote that has just opened, remembering it if it looks unintended."""
        opened, start = self.row, self.position - 1
        self.jump(end)
        if self.row > opened and not self.lines[opened].text.rstrip().endswith(("{", "[", "'")):
            self.spanning_quotes.append(start)

    def unclosed(self, mark: str) -> None:
        """Gives up on the rest of the block.

        A missing quote pairs the later ones off wrongly, so the one left over is seldom at fault.
        """
        at = self.text.rfind(mark[:2], 0, self.position + 1)
        left_over = self.source.part(max(at, 0), max(at, 0) + len(mark))
        starts = self.spanning_quotes[:1]
        span = self.source.part(starts[0], starts[0] + 1) if starts else left_over
        blamed = span.page_line
        start = self.command.line if self.command else blamed
        first = next(line for line in self.lines if line.number >= min(start, blamed))
        if is_surely_command(first.text.strip(), self.known):
            self.problem(ProblemKind.UNCLOSED, span, mark, left_over)
        self.script.commands = [c for c in self.script.commands if c.end_line < blamed]
        self.script.problems = [each for each in self.script.problems if each.line <= blamed]
        self.script.complete = False
        self.command, self.parts = None, []
        self.go_to_row(len(self.lines))


def _indent_of(line: Line) -> int:
    return len(line.text) - len(line.text.lstrip())
