"""Reads what the three shells' grammars share: lines, chains, pipelines and simple commands."""

import re
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import ClassVar

from runthrough.pages.model import Shell
from runthrough.pages.spans import Line, Text
from runthrough.syntax.flattening import simple_commands
from runthrough.syntax.guessing import KnownPrograms
from runthrough.syntax.repairs import CONTINUATION, Repairs
from runthrough.syntax.syntax import (
    CONTINUATIONS,
    Body,
    Chain,
    Command,
    Node,
    ParseError,
    Part,
    Pipeline,
    Placeholder,
    Redirection,
    Script,
    Statement,
    Word,
)

MAX_DEPTH = 40

_BLANKS = re.compile(r"[ \t]+")
# These are redirections instead: `sort <in >out`, `<in 2>log` and `acme<2,>1`.
_PLACEHOLDER = re.compile(
    r'(?:(?<![\w.])<(?![\s(=])|<(?=[A-Za-z/]))[^<>\n";&`]{1,80}(?<! )(?<! 2)>'
)
_PLAIN_WORD = re.compile(r"([\w./:=,+-]++)(?=[ \n])")
_PLAIN_ARGUMENT = {
    shell: re.compile(rf" ++(?:{re.escape(mark)}\n *+(?=-))?{_PLAIN_WORD.pattern}")
    for shell, mark in CONTINUATIONS.items()
}


class Unclosed(Exception):
    """A quote, a substitution or a here-document runs on to the end of the text."""

    def __init__(self, mark: str, start: int) -> None:
        self.mark, self.start = mark, start


class TooDeep(Exception):
    """Commands or expansions are nested more than MAX_DEPTH deep."""


class Parser(ABC):
    """This recursive-descent parser notes an error and reads on. A subclass adds its shell."""

    SHELL: ClassVar[Shell]
    COMMENT_STARTS: ClassVar[str]  # the characters that a comment may begin with
    OPERATOR: ClassVar[re.Pattern[str]]
    PIPE: ClassVar[re.Pattern[str]]
    REDIRECTION: ClassVar[re.Pattern[str]]

    def __init__(self, lines: Sequence[Line], known: KnownPrograms | None) -> None:
        """The parser makes repairs only if it is given the known programs."""
        self.source = Text(lines)
        self.text = self.source.text
        self.at, self.end = 0, len(self.text)
        self.script = Script(self.SHELL)
        self.repairs = Repairs(self.source, self.script, known) if known else None
        self.depth = 0
        self._comments: list[Line] = []  # just above the next command

    # What each shell defines

    @abstractmethod
    def node(self) -> Node | None:
        """Reads a simple or a compound command, if one starts here."""

    @abstractmethod
    def word(self) -> Word | None:
        """Reads a word, if one starts here."""

    @abstractmethod
    def closer(self) -> str:
        """Returns the token here if it ends a body, as `fi` and `)` do. It reads nothing."""

    @abstractmethod
    def comment(self, follows_word: bool) -> re.Match[str] | None:
        """Matches a comment that starts here. It reads nothing."""

    # Statements

    def parse(self) -> Script:
        start = 0
        try:
            while self._skip_to_statement():
                start = self.at
                self._statement()
        except Unclosed as unclosed:
            self.script.unfinished = True
            self.error(f"{unclosed.mark} is never closed", unclosed.start)
            if self.repairs is None:
                self._stop_at(start)
            else:
                blamed = self.repairs.blamed_for(unclosed.mark, unclosed.start)
                self._stop_at(min(start, blamed))
                self.repairs.note_unclosed(unclosed.mark, unclosed.start, blamed)
        except TooDeep:
            self.error(f"the commands are nested more than {MAX_DEPTH} deep")
            self._stop_at(start)
        self.script.commands = [c for each in self.script.statements for c in each.commands]
        return self.script

    def statement_length(self) -> int | None:
        try:
            self._statement()
        except (Unclosed, TooDeep):
            return None
        return None if self.script.unfinished else self.row_of(self.at - 1) + 1

    def _skip_to_statement(self) -> bool:
        while self.skip_lines():
            if not (self.repairs and self.repairs.sets_aside_as_output(self.at)):
                return True
            self.at = self.text.index("\n", self.at) + 1
        return False

    def _statement(self) -> None:
        first_row = self.row_of(self.at)
        tree = self.line()
        while closer := self.closer():
            self.skip_unexpected(closer)
            tree += self.line()
        self.next_line()
        commands = list(simple_commands(tree, self.SHELL))
        if commands or not self.repairs:
            lines = self.source.lines[first_row : self.row_of(self.at - 1) + 1]
            self.script.statements.append(Statement(lines, commands, tree))

    def _stop_at(self, offset: int) -> None:
        """Leaves unread the statement that holds this offset, and all that follows."""
        script = self.script
        while script.statements and script.statements[-1].tree:
            if script.statements[-1].tree[-1][-1].end <= offset:
                break
            offset = min(offset, script.statements.pop().tree[0][0].start)
        script.unread, script.complete = self.source.lines[self.row_of(offset) :], False

    # Lists and pipelines

    def body(self) -> Body:
        """Reads lines up to a closer, or to the end of the text."""
        chains: Body = []
        with self.nested():
            while self.skip_lines() and not self.closer():
                chains += self.line()
        return chains

    def line(self) -> Body:
        """Reads commands up to a line break or a closer."""
        chains: Body = []
        while self.skip_comment() not in ("", "\n") and not self.closer():
            start = self.at
            if chain := self._chain():
                chains.append(chain)
            elif self.at == start:
                self.skip_unexpected(self.text[start])
        return chains

    def _chain(self) -> Chain:
        chain: Chain = []
        while pipeline := self.pipeline():
            chain.append(pipeline)
            pipeline.operator_start = self.at
            pipeline.operator = self.take(self.OPERATOR)
            if pipeline.operator not in ("&&", "||"):
                return chain
            self.skip_to_operand()
        if chain:
            self.expected("a command")
        return chain

    def pipeline(self) -> Pipeline | None:
        start = self.at
        nodes: list[Node] = []
        while node := self.node():
            nodes.append(node)
            self.skip_blanks()
            if not self.take(self.PIPE):
                return Pipeline(start, nodes)
            self.skip_to_operand()
        if not nodes:
            return None
        self.expected("a command")
        return Pipeline(start, nodes)

    def skip_to_operand(self) -> None:
        """Passes over whatever may stand between `|`, `&&` or `||` and the next command."""
        self.skip_lines()

    # Simple commands

    def simple_command(self) -> Command | None:
        start = self.at
        operator, word = self._operator_and_word(None)
        if word is None:
            return None
        command = Command(word, word, start, comments=self._comments)
        self._comments = []
        if self.repairs:
            self.repairs.note_start(command)
        while word is not None:
            command.last = word
            if operator:
                self.add_redirection(command, operator, word)
            else:
                self.add_word(command, word)
            if command.words:
                self._plain_arguments(command)
            if not self._skip_to_argument(command):
                break
            operator, word = self._operator_and_word(command)
        return command

    def _operator_and_word(self, command: Command | None) -> tuple[str, Word | None]:
        """Reads a word, with the operator before it if it is the target of a redirection."""
        if plain := self.match(_PLAIN_WORD):
            self.at = plain.end()
            return "", self.word_from(plain.start(), plain[0])
        operator = self.redirection()
        if operator:
            self.skip_blanks()
        word = None if operator and self.comment(follows_word=True) else self.argument(command)
        if operator and word is None:
            self.error(f"{operator} has no target")
        return operator, word

    def argument(self, command: Command | None) -> Word | None:
        """Reads the next word of a simple command. There is no command before its first word."""
        return self.word()

    def redirection(self) -> str:
        found = self.match(self.REDIRECTION)
        if found is None or self._match_placeholder(found.end() - 1):
            return ""
        self.at = found.end()
        return found[0]

    def _plain_arguments(self, command: Command) -> None:
        """Reads arguments that have no special character. Most do not, so this is the fast path."""
        match, source = _PLAIN_ARGUMENT[self.SHELL].match, self.source
        while found := match(self.text, self.at, self.end):
            text, (start, self.at) = found[1], found.span(1)
            line = source.lines[bisect_right(source.starts, start) - 1].number
            command.last = Word((text,), text, line, source, start)
            command.words.append(command.last)

    def _skip_to_argument(self, command: Command) -> bool:
        """Returns False at the end of the command's last line."""
        character = self.skip_blanks(command)
        if character in self.COMMENT_STARTS and (comment := self.comment(follows_word=True)):
            command.comments.append(self._take_comment(comment))
            character = self.peek()
        if character != "\n":
            return True
        if self.repairs and (resumed := self.repairs.missing_continuation(command, self.at)):
            self.at = resumed
            return True
        return False

    def add_word(self, command: Command, word: Word) -> None:
        command.words.append(word)

    def add_redirection(self, command: Command, operator: str, target: Word) -> None:
        if operator.endswith("&") and (target.raw.isdigit() or target.raw == "-"):
            command.duplications.append(operator + target.raw)
        else:
            command.redirections.append(Redirection(operator, target))

    # Words

    def make_word(self, start: int, parts: list[Part]) -> Word | None:
        """Returns the word that ends here, with neighbouring texts joined into one part."""
        if len(parts) > 1:
            return self.word_from(start, *_joined_texts(parts))
        return self.word_from(start, *parts) if parts else None

    def word_from(self, start: int, *parts: Part) -> Word:
        return Word(parts, self.text[start : self.at], self.line_at(start), self.source, start)

    def command_of(self, words: list[Word]) -> Command:
        return Command(words[0], words[-1], words[0].start, words)

    def placeholder(self) -> Placeholder | None:
        if found := self._match_placeholder(self.at):
            self.at = found.end()
            return Placeholder(found[0])
        return None

    def _match_placeholder(self, start: int) -> re.Match[str] | None:
        is_here_document = self.text[start - 1 : start] == "<"
        if self.repairs is None or is_here_document:
            return None
        return _PLACEHOLDER.match(self.text, start, self.end)

    def is_at_continuation(self) -> bool:
        """Tells whether a continuation mark stands here, which may end the word before it."""
        mark = self.match(CONTINUATION)
        if mark and self.repairs:
            return self.repairs.is_continuation(mark, None)
        return mark is not None and mark[0] == CONTINUATIONS[self.SHELL] + "\n"

    def joins_word(self) -> bool:
        """Passes over a continuation that has no blank on either side, and so splits no word."""
        ahead = self.text[self.at : min(self.at + 3, self.end)]
        if ahead[:2] == CONTINUATIONS[self.SHELL] + "\n" and ahead[2:].strip():
            self.at += 2
            return True
        return False

    def note_quote(self, start: int) -> None:
        """Lets the repairs know of a quote that ends here."""
        if self.repairs:
            self.repairs.note_quote(start, self.at)

    # Blanks, comments and line breaks. Each `skip_` method returns the character that follows.

    def skip_blanks(self, command: Command | None = None) -> str:
        while self.at < self.end:
            character = self.text[self.at]
            if character not in " \t\\^`":
                return character
            if self.take(_BLANKS):
                continue
            mark = self.match(CONTINUATION)
            if mark and self.repairs and self.repairs.is_continuation(mark, command):
                self.at = self.repairs.follow_continuation(mark, command)
            elif mark and mark[0] == CONTINUATIONS[self.SHELL] + "\n":
                self.at = mark.end()
            else:
                return character
            self.script.unfinished |= self.at == len(self.text)
        return ""

    def skip_comment(self) -> str:
        character = self.skip_blanks()
        if character in self.COMMENT_STARTS and (comment := self.comment(follows_word=False)):
            self._comments.append(self._take_comment(comment))
            return self.skip_blanks()
        return character

    def skip_lines(self) -> str:
        while (character := self.skip_comment()) == "\n":
            if not self.source.lines[self.row_of(self.at)].text.strip():
                self._comments = []
            self.next_line()
        return character

    def next_line(self) -> None:
        if self.at < self.end:
            self.at += 1

    def _take_comment(self, found: re.Match[str]) -> Line:
        self.at = found.end()
        text = found[0].rstrip()
        comment = Line.at(self.source.part(found.start(), found.start() + len(text)), text)
        self.script.comments.append(comment)
        return comment

    # Characters

    def peek(self) -> str:
        return self.text[self.at] if self.at < self.end else ""

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        return pattern.match(self.text, self.at, self.end)

    def take(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self.text, self.at, self.end)
        if found is None:
            return ""
        self.at = found.end()
        return found[0]

    def row_of(self, offset: int) -> int:
        """Returns the index of the line that holds this offset."""
        return bisect_right(self.source.starts, offset, 0, len(self.source.lines)) - 1

    def line_at(self, offset: int) -> int:
        lines = self.source.lines
        return lines[bisect_right(self.source.starts, offset, 0, len(lines)) - 1].number

    # Errors

    @contextmanager
    def nested(self) -> Iterator[None]:
        if self.depth == MAX_DEPTH:
            raise TooDeep
        self.depth += 1
        try:
            yield
        finally:
            self.depth -= 1

    def expect(self, *closers: str) -> str:
        """Reads one of these closers. If none is here, it notes an error and returns ""."""
        self.skip_lines()
        if (closer := self.closer()) not in closers:
            self.expected(closers[-1])
            return ""
        self.at += len(closer)
        return closer

    def expected(self, what: str) -> None:
        self.script.unfinished |= self.at == len(self.text)
        self.error(f"{what} is missing")

    def skip_unexpected(self, token: str) -> None:
        self.error(f"{token} is unexpected")
        self.at += len(token)

    def error(self, reason: str, offset: int | None = None) -> None:
        line = self.line_at(self.at if offset is None else offset)
        self.script.errors.append(ParseError(line, reason))


def _joined_texts(parts: list[Part]) -> Iterator[Part]:
    for is_text, run in groupby(parts, key=lambda part: isinstance(part, str)):
        if is_text:
            yield "".join(map(str, run))
        else:
            yield from run
