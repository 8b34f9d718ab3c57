"""bash's quoting, expansions, here-documents and keywords."""

import re

from runthrough.pages.model import Line, Shell
from runthrough.syntax.lexer import LINE_END, PLACEHOLDER, Lexer
from runthrough.syntax.syntax import Assignment, Command, Part, Substitution, Variable, Word

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)\+?=")
_VARIABLE = re.compile(r"\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)(?::?[-=]([^{}\n]*))?\})")
_OTHER_PARAMETER = re.compile(r"\$(?:[\d@*#?$!]|\{(?:[^{}\n]|\{[^{}\n]*\}){1,500}\})")
_IN_DOUBLE_QUOTES = re.compile(r'[^"\\$`]+|\\.|.', re.DOTALL)
_IN_PARENTHESES = re.compile(
    r"""\\.|\$\(|[()"']|(?<=\s)\#|(?<!<)<<-?[ ]*['"]?([A-Za-z_]\w*)['"]?"""
)
_BACKTICKED = re.compile(r"((?:[^`\\]|\\.)*)`", re.DOTALL)
_OPENERS = frozenset(["if", "while", "until", "for", "case", "{", "function"])
_CLOSERS = frozenset(["fi", "done", "esac", "}"])
_KEYWORDS = _OPENERS | _CLOSERS | {"then", "else", "elif", "do", "!"}


class BashLexer(Lexer):
    SHELL = Shell.BASH
    TOKENS = re.compile(
        rf"""(?P<space>[ \t]+)
        | (?P<parentheses>[<>]\(|(?<=[=?*+@!])\(|\((?=\([^()\n]*\)\)))
        | (?P<redirection>\d?>>?(?:&[\d-])?|&>>?)
        | (?P<text>[^\s\\^`'"$<>;|&()\#]+)
        | (?P<newline>\n)
        | {LINE_END}
        | (?P<comment>\#[^\n]*)
        | (?P<single_quote>\$?')
        | (?P<double_quote>")
        | (?P<expansion>[$`])
        | (?P<escape>\\.)
        | {PLACEHOLDER}
        | (?P<here_document><<-?[ \t]*(?:'[^'\n]+'|"[^"\n]+"|\\?[\w-]+))
        | (?P<input><<<|<)
        | (?P<operator>&&|\|[|&]?|[;&()])
        | (?P<other>.)""",
        re.VERBOSE,
    )

    awaited: tuple[Command, str] | None = None  # a here-document that starts on the next line

    def on_input(self, token: re.Match[str]) -> None:
        self.on_redirection(token)

    def on_operator(self, token: re.Match[str]) -> None:
        super().on_operator(token)
        if token[0] == "(":
            self.subshells += (token.start(),)
        elif token[0] == ")":
            self.subshells = self.subshells[:-1]
        elif token[0] == "&":
            self._put_in_background(token.start())
        elif token[0] == "|" and self.script.commands:
            self.script.commands[-1].subshells += (token.start(),)

    def _put_in_background(self, offset: int) -> None:
        """All of `cd build && make &` runs in a subshell."""
        for index, command in enumerate(reversed(self.script.commands)):
            if index and command.terminator not in ("&&", "||", "|"):
                break
            command.subshells += (offset,)

    def on_escape(self, token: re.Match[str]) -> None:
        self.parts.append(token[0][1])

    def on_single_quote(self, token: re.Match[str]) -> None:
        end = self.text.find("'", self.position)
        while token[0] == "$'" and end > 0 and self.text[end - 1] == "\\":
            end = self.text.find("'", end + 1)
        if end < 0:
            self.unclosed("'")
            return
        text = self.text[self.position : end]
        self.parts.append(Substitution(text, quoted=True) if token[0] == "$'" else text)
        self.pass_quote(end + 1)

    def on_double_quote(self, token: re.Match[str]) -> None:
        parts: list[Part] = [""]
        position = self.position
        while piece := _IN_DOUBLE_QUOTES.match(self.text, position):
            text, position = piece[0], piece.end()
            if text == '"':
                self.parts += parts
                self.pass_quote(position)
                return
            if text in ("$", "`"):
                expansion = self._read_expansion(piece.start(), quoted=True)
                if expansion is None:
                    self.unclosed("`" if text == "`" else "$(")
                    return
                part, position = expansion
                parts.append(part)
            elif text[0] == "\\" and text[1:] in ('"', "\\", "$", "`", "\n"):
                parts.append(text[1].replace("\n", ""))
            else:
                parts.append(text)
        self.unclosed('"')

    def on_expansion(self, token: re.Match[str]) -> None:
        expansion = self._read_expansion(token.start(), quoted=False)
        if expansion is None:
            self.unclosed("`" if token[0] == "`" else self.text[token.start() : token.end() + 1])
        else:
            self.parts.append(expansion[0])
            self.jump(expansion[1])

    def on_parentheses(self, token: re.Match[str]) -> None:
        end = self._closing_parenthesis(self.position)
        if end is None:
            self.unclosed("(")
        else:
            self.parts.append(Substitution(self.text[self.position : end - 1], quoted=True))
            self.jump(end)

    def _read_expansion(self, start: int, quoted: bool) -> tuple[Part, int] | None:
        """The expansion that starts here and its end, or None if it never closes."""
        text = self.text
        if text[start] == "`":
            inner = _BACKTICKED.match(text, start + 1)
            return inner and (Substitution(inner[1], quoted), inner.end())
        if variable := _VARIABLE.match(text, start):
            return Variable(variable[1] or variable[2], quoted, variable[3]), variable.end()
        if parameter := _OTHER_PARAMETER.match(text, start):
            return Substitution(parameter[0], quoted=True), parameter.end()
        if text.startswith("$(", start):
            end = self._closing_parenthesis(start + 2)
            return None if end is None else (Substitution(text[start + 2 : end - 1], quoted), end)
        return None if text.startswith("${", start) else ("$", start + 1)

    def _closing_parenthesis(self, position: int) -> int | None:
        open_marks = ["("]
        while found := _IN_PARENTHESES.search(self.text, position):
            mark, position = found[0], found.end()
            if open_marks[-1] == '"' and mark != "$(":
                if mark == '"':
                    open_marks.pop()
            elif mark in "'#" or found[1]:  # a quote, a comment or a here-document, read as text
                end = {"'": "'", "#": "\n"}.get(mark, f"\n{found[1]}")
                if (closing := self.text.find(end, position)) >= 0:
                    position = closing + len(end)
                elif mark == "'":
                    return None
            elif mark in ("(", "$(", '"'):
                open_marks.append(mark)
            elif mark == ")":
                open_marks.pop()
                if not open_marks:
                    return position
        return None

    def stray_mark(self, mark: str, position: int) -> None:
        if mark != "`":
            super().stray_mark(mark, position)
        elif expansion := self._read_expansion(position, quoted=False):
            self.parts.append(expansion[0])
            self.jump(expansion[1])
        else:
            self.unclosed(mark)

    def on_here_document(self, token: re.Match[str]) -> None:
        self.end_word(token.start())
        if self.command is not None:
            marker = token[0].lstrip("<- \t")
            self.command.here_text = []
            self.command.expands_here_text = marker[:1] not in "'\"\\"
            self.awaited = (self.command, marker.strip("'\"\\"))

    def read_here_text(self) -> None:
        if self.awaited is None:
            return
        (command, marker), self.awaited = self.awaited, None
        body: list[Line] = []
        for row in range(self.row, len(self.lines)):
            if self.lines[row].text.strip() == marker:
                command.here_text = body
                self.go_to_row(row + 1)
                return
            body.append(self.lines[row])
        self.spanning_quotes = []
        self.unclosed(f"<<{marker}")

    def add_word(self, command: Command, word: Word) -> None:
        if not command.words:
            if word.raw in _KEYWORDS:
                self.depth = max(self.depth + (word.raw in _OPENERS) - (word.raw in _CLOSERS), 0)
                if word.raw not in ("for", "case", "function"):
                    return
            elif assignment := as_assignment(word):
                command.assignments.append(assignment)
                return
        command.words.append(word)


def as_assignment(word: Word) -> Assignment | None:
    """`NAME=value`, as a name and the word that is its value."""
    first = word.parts[0]
    if not isinstance(first, str) or (match := _ASSIGNMENT.match(first)) is None:
        return None
    parts = (first[match.end() :], *word.parts[1:])
    if match[0].endswith("+="):
        parts = (Variable(match[1], quoted=True, default=""), *parts)
    return Assignment(match[1], word.cut(word.raw.find("=") + 1)._replace(parts=parts))
