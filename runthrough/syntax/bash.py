"""Reads bash's commands: compound commands, functions, assignments and here-documents."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from runthrough.pages.model import Line, Shell
from runthrough.syntax.bash_words import ASSIGNED, BashWordReader, as_assignment
from runthrough.syntax.guessing import KnownPrograms
from runthrough.syntax.parser import Unclosed
from runthrough.syntax.syntax import (
    Assignment,
    Body,
    Command,
    Compound,
    Node,
    Pipeline,
    Substitution,
    Word,
)

_WORD_END = r"(?![^ \t\n;&|()<>])"
_OPENER = re.compile(rf"(?:if|while|until|for|select|case|\{{|\[\[){_WORD_END}|\(")
_CLOSER = re.compile(rf"(?:then|elif|else|fi|do|done|esac|\}}){_WORD_END}|\)|;;&?|;&")
_PREFIX = re.compile(r"!(?=[ \t])|time(?:[ \t]+-p)?(?=[ \t]+[^-\s])")
_FUNCTION = re.compile(
    r"function[ \t]++([^\s(){]++)(?:[ \t]*+\([ \t]*+\))?|([\w:.+/-]++)[ \t]*+\([ \t]*+\)"
)
_COPROCESS = re.compile(r"coproc[ \t]++(?:\w++[ \t]++(?=[{(]))?")
_COMMENT = re.compile(r"#[^\n]*")
_IN = re.compile(rf"in{_WORD_END}")
_SEMICOLON = re.compile(";")
_PATTERN_SEPARATOR = re.compile(r"[(|]")
_TEST_OPERATOR = re.compile(r"&&|\|\||[|()<>]")
_STRAY_PARENTHESES = re.compile(r"\((?:[^()\n]*+\))?")


class _HereDocument(NamedTuple):
    command: Command
    start: int  # of its operator
    operator: str
    delimiter: str


class BashParser(BashWordReader):
    SHELL = Shell.BASH
    COMMENT_STARTS = "#"
    OPERATOR = re.compile(r"&&|\|\||&|;(?![;&])")
    PIPE = re.compile(r"\|(?!\|)&?")
    REDIRECTION = re.compile(r"&>>?|(?:\d*+|\{\w++\})(?:<<<|<<-?|[<>]&|>>|>\||<>|[<>](?!\())")

    def __init__(self, lines: Sequence[Line], known: KnownPrograms | None) -> None:
        super().__init__(lines, known)
        self._here_documents: list[_HereDocument] = []  # whose text starts on the next line

    def closer(self) -> str:
        found = self.match(_CLOSER)
        return found[0] if found else ""

    def comment(self, follows_word: bool) -> re.Match[str] | None:
        return self.match(_COMMENT)

    def pipeline(self) -> Pipeline | None:
        if not self.match(_PREFIX):
            return super().pipeline()
        start, negated = self.at, False
        while prefix := self.take(_PREFIX):
            negated ^= prefix == "!"
            self.skip_blanks()
        if pipeline := super().pipeline():
            pipeline.start, pipeline.negated = start, negated
        return pipeline

    def node(self) -> Node | None:
        if opener := self.match(_OPENER):
            if opener[0] == "[[":
                return self._test()
            if self.is_arithmetic(self.at):
                return self._with_substitutions(self.command_of([self._arithmetic()]))
            return self._compound(opener[0])
        if function := self.match(_FUNCTION):
            return self._wrapper("function", function)
        if coprocess := self.match(_COPROCESS):
            return self._wrapper("coproc", coprocess)
        command = None if self.closer() else self.simple_command()
        return command and self._with_substitutions(command)

    # Simple commands

    def argument(self, command: Command | None) -> Word | None:
        """Reads a word. A parenthesis, as in `serve (optional)`, is an error that ends nothing."""
        start = self.at
        if self.peek() != "(":
            return self.word()
        self.error("( is unexpected")
        return self.word_from(start, Substitution(self.take(_STRAY_PARENTHESES), quoted=True))

    def add_word(self, command: Command, word: Word) -> None:
        assigned = None if command.words else ASSIGNED.match(word.raw)
        if assigned is None:
            command.words.append(word)
        elif assignment := as_assignment(word):
            command.assignments.append(assignment)
        else:  # It sets one item of an array, whose whole value is then unknown.
            value = word.cut(assigned.end())._replace(parts=(Substitution(word.raw, True),))
            command.assignments.append(Assignment(assigned[1], value))

    def _with_substitutions(self, command: Command) -> Command:
        if self.substitutions:
            command.substitutions += tuple(self.substitutions)
            self.substitutions = []
        return command

    def _arithmetic(self) -> Word:
        start = self.at
        self.skip_brackets("(", ")")
        return self.word_from(start, Substitution(self.text[start + 1 : self.at - 1], True))

    def _test(self) -> Command:
        """Reads `[[ ... ]]`, inside which operators are words and line breaks are blanks."""
        words: list[Word] = []
        while not words or words[-1].raw != "]]":
            start = self.at
            if word := self.word():
                words.append(word)
            elif operator := self.take(_TEST_OPERATOR):
                words.append(self.word_from(start, operator))
            elif self.peek() in (" ", "\t", "\n"):
                self.skip_lines()
            else:
                self.expected("]]")
                break
        command = self.command_of(words)
        if trailer := self._trailer():
            command.last, command.redirections = trailer.last, trailer.redirections
            command.duplications, command.substitutions = (
                trailer.duplications,
                trailer.substitutions,
            )
        return self._with_substitutions(command)

    # Compound commands

    def _compound(self, keyword: str) -> Compound:
        node = Compound(keyword, self.line_at(self.at), self.at)
        self.at += len(keyword)
        if keyword in ("(", "{"):
            node.bodies.append(self._commands())
            self.expect(")" if keyword == "(" else "}")
        elif keyword == "if":
            self._branches(node)
        elif keyword == "case":
            self._cases(node)
        else:
            self._loop(node)
        node.end = self.at
        if trailer := self._trailer():
            node.trailer, node.end = trailer, trailer.end
        return node

    def _commands(self) -> Body:
        """Reads a body that may not be empty."""
        body = self.body()
        if not body:
            self.expected("a command")
        return body

    def _trailer(self) -> Command | None:
        """Reads the redirections after a compound command."""
        if self.skip_blanks() in ("", "\n", "#", ";", "|") or self.closer():
            return None
        if self.match(self.REDIRECTION):
            trailer = self.simple_command()
            return trailer and self._with_substitutions(trailer)
        if self.peek() != "&":
            self.expected(";")
        return None

    def _branches(self, node: Compound) -> None:
        closer = "elif"
        while closer in ("elif", "else"):
            if closer == "elif":
                node.conditions.append(self._commands())
                self.expect("then")
            node.bodies.append(self._commands())
            closer = self.expect("elif", "else", "fi")

    def _loop(self, node: Compound) -> None:
        if node.keyword in ("while", "until"):
            node.conditions.append(self._commands())
        else:
            node.header = self._loop_header(node)
        if self.skip_lines() == "{":
            with self.nested():
                node.bodies += self._compound("{").bodies
            return
        self.expect("do")
        node.bodies.append(self._commands())
        self.expect("done")

    def _loop_header(self, node: Compound) -> Command:
        words = [self.word_from(node.start, node.keyword)]
        self.skip_blanks()
        if self.is_arithmetic(self.at):
            words.append(self._arithmetic())
        elif name := self.word():
            words.append(name)
            if self.skip_lines() and self.match(_IN):
                while self.skip_comment() and (word := self.word()):
                    words.append(word)
        self.skip_blanks()
        self.take(_SEMICOLON)
        return self._with_substitutions(self.command_of(words))

    def _cases(self, node: Compound) -> None:
        words = [self.word_from(node.start, "case")]
        self.skip_blanks()
        words += filter(None, [self.word()])
        node.header = self._with_substitutions(self.command_of(words))
        self.skip_lines()
        if not self.take(_IN):
            self.expected("in")
            return
        while self.skip_lines() and self.closer() != "esac":
            while self.skip_blanks() and (self.take(_PATTERN_SEPARATOR) or self.word()):
                self._with_substitutions(node.header)
            if not self.expect(")"):
                return
            node.bodies.append(self.body())
            if not self.closer().startswith(";"):
                break
            self.at += len(self.closer())
        self.expect("esac")

    def _wrapper(self, keyword: str, opening: re.Match[str]) -> Compound:
        """Reads a function or a coprocess, whose body is one command."""
        node = Compound(keyword, self.line_at(self.at), self.at, opening.end())
        if opening.lastindex:
            start, self.at = opening.span(opening.lastindex)
            node.header = self.command_of([self.word_from(start, opening[opening.lastindex])])
        self.at = opening.end()
        self.skip_lines()
        with self.nested():
            inner = self.node()
        if inner is None:
            self.expected("a command")
        else:
            node.bodies, node.end = [[[Pipeline(inner.start, [inner])]]], inner.end
        return node

    # Here-documents

    def add_redirection(self, command: Command, operator: str, target: Word) -> None:
        if operator.lstrip("0123456789") not in ("<<", "<<-"):
            super().add_redirection(command, operator, target)
            return
        delimiter = re.sub(r"""['"\\]""", "", target.raw)
        command.here_text, command.expands_here_text = [], delimiter == target.raw
        start = self.text.rindex("<<", 0, target.start)
        self._here_documents.append(_HereDocument(command, start, operator, delimiter))

    def inner_commands(self) -> Compound:
        outer, self._here_documents = self._here_documents, []
        try:
            node = super().inner_commands()
            outer += self._here_documents
        finally:
            self._here_documents = outer
        return node

    def next_line(self) -> None:
        super().next_line()
        if self._here_documents:
            documents, self._here_documents = self._here_documents, []
            for document in documents:
                self._here_text(document)

    def _here_text(self, document: _HereDocument) -> None:
        lines, starts, command = self.source.lines, self.source.starts, document.command
        first = row = self.row_of(self.at - 1) + 1
        while starts[row] < self.end and not self._closes(document, lines[row].text):
            row += 1
        if starts[row] >= self.end:
            raise Unclosed(f"<<{document.delimiter}", document.start)
        command.here_text = list(lines[first:row])
        if command.expands_here_text:
            command.here_text = list(_with_continued_lines_joined(command.here_text))
            outer, self.substitutions = self.substitutions, []
            self.read_here_text(starts[first], starts[row])
            self._with_substitutions(command)
            self.substitutions = outer
        rest = lines[row].text.partition(document.delimiter)[2].strip()
        self.at = starts[row] + len(document.delimiter) if rest else min(starts[row + 1], self.end)

    def _closes(self, document: _HereDocument, text: str) -> bool:
        strips_tabs = document.operator.endswith("-")
        if (text.lstrip("\t") if strips_tabs else text) == document.delimiter:
            return True
        if self.depth and text == document.delimiter + ")":  # It also closes a substitution.
            return True
        if self.repairs is None or text.strip() != document.delimiter:
            return False
        # The page's own layout may have indented the whole command, or turned tabs into spaces.
        opening = self.source.lines[self.row_of(document.command.start)].text
        return strips_tabs or opening.startswith(text[: text.index(document.delimiter)])


def _with_continued_lines_joined(lines: list[Line]) -> Iterator[Line]:
    """An unquoted here-document loses each backslash at a line's end, with the line break."""
    start = 0
    for end, line in enumerate(lines, 1):
        backslashes = len(line.text) - len(line.text.rstrip("\\"))
        if backslashes % 2 and end < len(lines):
            continue
        text = "".join([each.text[:-1] for each in lines[start : end - 1]]) + line.text
        yield line if end - start == 1 else Line.at(lines[start].span.to(line.span), text)
        start = end
