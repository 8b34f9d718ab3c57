"""Reads bash's words: quotes, expansions, substitutions and the text of here-documents."""

import re
from collections.abc import Callable, Sequence

from runthrough.pages.model import Line
from runthrough.syntax.guessing import KnownPrograms
from runthrough.syntax.parser import Parser, Unclosed
from runthrough.syntax.syntax import (
    Assignment,
    Compound,
    Part,
    Placeholder,
    Substitution,
    Variable,
    Word,
)

ASSIGNED = re.compile(r"([A-Za-z_]\w*+)(\[[^]]*+\]+)?\+?=")

_TEXT = re.compile(r"""[^ \t\n\\^`'"$<>;|&(){\[]+""")
# Words in brackets, as in `[your name]` or `{path to the model}`, are for the reader to replace.
_DESCRIPTION = re.compile(r"(?<![\w.])[\[{][A-Za-z][\w'.,-]*+(?: [\w'.,/-]++){1,20}[\]}]")
_TEMPLATE = re.compile(r"\{\{[^\n]{1,200}?\}\}|\{%[^\n]{1,200}?%\}")  # for the site's generator
_TEXT_IN_QUOTES = re.compile(r'[^"\\$`]+')
_TEXT_IN_BRACKETS = re.compile(r"""[^(){}'"\\$`]+""")
_TEXT_IN_HERE_DOCUMENT = re.compile(r"[^\\$`]+|\\.", re.DOTALL)
_SINGLE_QUOTED = re.compile(r"'([^']*)'")
_ANSI_QUOTED = re.compile(r"\$'((?:[^'\\]++|\\.)*)'", re.DOTALL)
_BACKTICKED = re.compile(r"`((?:[^`\\]++|\\.)*)`", re.DOTALL)
_VARIABLE = re.compile(r"\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})", re.ASCII)
_WITH_DEFAULT = re.compile(r"\$\{([A-Za-z_]\w*):?[-=]([^{}\n]*)\}")
_SPECIAL_PARAMETER = re.compile(r"\$[\d@*#?$!-]")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)\+?=")
_PARENTHESIS = re.compile(r"[()]")
_MAX_ARITHMETIC_LENGTH = 2000


class BashWordReader(Parser):
    def __init__(self, lines: Sequence[Line], known: KnownPrograms | None) -> None:
        super().__init__(lines, known)
        self.substitutions: list[Compound] = []  # of the command that is being read

    def word(self) -> Word | None:
        start = self.at
        parts: list[Part] = []
        while character := self.peek():
            if text := self.take(_TEXT):
                parts.append(text)
            elif character in " \t\n;|&)":
                break
            elif character in "\\^`" and parts and self.joins_word():
                continue
            elif character in "\\^`" and parts and self.is_at_continuation():
                break
            elif character == "(" and ASSIGNED.fullmatch(self.text, start, self.at):
                parts.append(self._array())
            elif character == "(" and parts and self.text[self.at - 1] in "?*+@!":
                parts.append(self._pattern())
            elif more := self._special(character):
                parts += more
            else:
                break
        return self.make_word(start, parts)

    def _special(self, character: str) -> list[Part]:
        """Reads the parts that start with a special character. It returns none at a word's end."""
        if character == "'":
            return [self._quoted(_SINGLE_QUOTED, "'")]
        if character == '"':
            return self._double_quoted()
        if character in "$`":
            return [self._expansion(quoted=False)]
        if character in "\\^":
            self.at = min(self.at + (2 if character == "\\" else 1), self.end)
            return [self.text[self.at - 1]]
        if character == "{" and self.repairs and (template := self.take(_TEMPLATE)):
            return [Substitution(template, quoted=True)]
        if character in "[{" and self.repairs and (description := self.take(_DESCRIPTION)):
            return [Placeholder(description)]
        if character in "[{":
            self.at += 1
            return [character]
        if character == "(":
            return []
        if self.text.startswith("(", self.at + 1, self.end):  # `<(` or `>(`
            return [Substitution(self._substitution(), quoted=True)]
        placeholder = self.placeholder()
        return [placeholder] if placeholder else []

    # Quotes

    def _quoted(self, pattern: re.Pattern[str], mark: str) -> str:
        start, found = self.at, self.match(pattern)
        if found is None:
            raise Unclosed(mark, self.text.index(mark, start))
        self.at = found.end()
        self.note_quote(start)
        return found[1]

    def _double_quoted(self) -> list[Part]:
        start = self.at
        self.at += 1
        parts: list[Part] = []
        while (character := self.peek()) != '"':
            if text := self.take(_TEXT_IN_QUOTES):
                parts.append(text)
            elif character == "\\" and self.at + 1 < self.end:
                escaped = self.text[self.at + 1]
                parts.append(escaped.strip("\n") if escaped in '"\\$`\n' else "\\" + escaped)
                self.at += 2
            elif character in ("$", "`"):
                parts.append(self._expansion(quoted=True))
            else:
                raise Unclosed('"', start)
        self.at += 1
        self.note_quote(start)
        return parts or [""]

    # Expansions

    def _expansion(self, quoted: bool) -> Part:
        start = self.at
        if variable := self.match(_VARIABLE):
            self.at = variable.end()
            return Variable(variable[1] or variable[2], quoted)
        opening = self.text[start : min(start + 2, self.end)]
        if opening[0] == "`":
            return Substitution(self._backticked(), quoted)
        if opening == "$(" and self.is_arithmetic(start + 1):
            self.skip_brackets("$(", ")")
            return Substitution(self.text[start + 2 : self.at - 1], quoted)
        if opening == "$(":
            return Substitution(self._substitution(), quoted)
        if opening == "${":
            self.skip_brackets("${", "}")
            if found := _WITH_DEFAULT.fullmatch(self.text, start, self.at):
                return Variable(found[1], quoted, found[2])
            return Substitution(self.text[start : self.at], quoted=True)
        if opening == "$'" and not quoted:
            return Substitution(self._quoted(_ANSI_QUOTED, "'"), quoted=True)
        if parameter := self.take(_SPECIAL_PARAMETER):
            return Substitution(parameter, quoted=True)
        self.at += 1
        return "$"

    def is_arithmetic(self, start: int) -> bool:
        """Tells `((1 + 2))` from `((cd a; make) | tee log)`, which starts with two subshells."""
        if not self.text.startswith("((", start, self.end):
            return False
        depth = 0
        limit = min(self.end, start + _MAX_ARITHMETIC_LENGTH)
        for found in _PARENTHESIS.finditer(self.text, start + 1, limit):
            depth += 1 if found[0] == "(" else -1
            if depth == 0:
                return self.text.startswith(")", found.end(), self.end)
        return False

    def skip_brackets(self, opening: str, closing: str) -> None:
        """Passes over brackets whose content is no command, but may hold quotes and expansions."""
        start = self.at
        self.at += len(opening)
        with self.nested():
            while (character := self.peek()) != closing:
                if not character:
                    raise Unclosed(opening, start)
                if character == "(" and closing == ")":
                    self.skip_brackets("(", ")")
                elif character in "(){}":
                    self.at += 1
                elif not self.take(_TEXT_IN_BRACKETS):
                    self._special(character)
        self.at += 1

    def _pattern(self) -> Part:
        """Reads the brackets of a pattern such as `!(a|b)`."""
        start = self.at
        self.skip_brackets("(", ")")
        return Substitution(self.text[start + 1 : self.at - 1], quoted=True)

    def _array(self) -> Part:
        start = self.at
        self.at += 1
        with self.nested():
            while (character := self.skip_lines()) != ")":
                if not character:
                    raise Unclosed("(", start)
                if self.word() is None:
                    self.skip_unexpected(character)
        self.at += 1
        return Substitution(self.text[start + 1 : self.at - 1], quoted=True)

    # Substitutions

    def _substitution(self) -> str:
        """Reads `$(...)`, `<(...)` or `>(...)`, and returns the text inside."""
        opening = self.text[self.at : self.at + 2]
        self.at += 2
        node = self.inner_commands()
        if self.at == self.end:
            raise Unclosed(opening, node.start - 2)
        self.expect(")")
        self.substitutions.append(node)
        return self.text[node.start : node.end]

    def inner_commands(self) -> Compound:
        """Reads the commands of a substitution, apart from the command around it."""
        start, outer = self.at, self.substitutions
        self.substitutions = []
        try:
            body = self.body()
        finally:
            self.substitutions = outer
        return Compound("$(", self.line_at(start), start, self.at, bodies=[body])

    def _backticked(self) -> str:
        start = self.at
        text = self._quoted(_BACKTICKED, "`")
        if "\\" not in text:  # Otherwise bash removes the backslashes, and reads it again.
            self._read_apart(start + 1, self.at - 1, self._commands_in_backticks)
        return text

    def _commands_in_backticks(self) -> None:
        self.substitutions.append(self.inner_commands())

    def read_here_text(self, start: int, end: int) -> None:
        """Finds the substitutions in the text of a here-document."""
        self._read_apart(start, end, self._expansions)

    def _expansions(self) -> None:
        while self.at < self.end:
            if not self.take(_TEXT_IN_HERE_DOCUMENT):
                self._expansion(quoted=True)

    def _read_apart(self, start: int, end: int, read: Callable[[], None]) -> None:
        """Reads text that bash parses only when it runs it, so that an error in it is none yet."""
        outside = self.at, self.end, self.repairs
        error_count, substitution_count = len(self.script.errors), len(self.substitutions)
        self.at, self.end, self.repairs = start, end, None
        try:
            read()
            is_sound = self.at == end and len(self.script.errors) == error_count
        except Unclosed:
            is_sound = False
        finally:
            self.at, self.end, self.repairs = outside
        if not is_sound:
            del self.script.errors[error_count:], self.substitutions[substitution_count:]


def as_assignment(word: Word) -> Assignment | None:
    """Splits `NAME=value` into the name and a word for the value."""
    first = word.parts[0]
    if not isinstance(first, str) or (match := _ASSIGNMENT.match(first)) is None:
        return None
    parts = (first[match.end() :], *word.parts[1:])
    if match[0].endswith("+="):
        parts = (Variable(match[1], quoted=True, default=""), *parts)
    return Assignment(match[1], word.cut(word.raw.find("=") + 1)._replace(parts=parts))
