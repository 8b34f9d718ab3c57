"""Reads PowerShell's commands, script blocks, quotes, variables and here-strings.

A statement such as `if (a) { b }` is read as a command, a group and a script block in a row, which
is enough to find its commands. The runner's probes use PowerShell's own parser instead.
"""

import json
import re

from runthrough.pages.model import Shell
from runthrough.syntax.parser import Parser, Unclosed
from runthrough.syntax.syntax import (
    Assignment,
    Command,
    Compound,
    Node,
    Part,
    Substitution,
    Variable,
    Word,
)

_VARIABLE = r"\$(?:\{(?:\w+:)?\w+\}|(?:\w+:(?=\w))?\w+)"
_PIECE = re.compile(
    rf"""(?P<here_string>@['"]\n)
    | (?P<expression>[@$]?\(|@\{{)
    | (?P<text>[^ \t\n\\^`'"$<>;|&(){{}}]+)
    | (?P<variable>{_VARIABLE})
    | (?P<other>[^ \t\n>;|&)])""",
    re.VERBOSE,
)
_COMMENT = re.compile(r"#[^\n]*|<#(?s:.*?)(?:#>|(?=\n\Z))")
_CALL_OPERATOR = re.compile(r"&(?!&)[ \t]*")
_MEMBER = re.compile(r"\.[A-Za-z]|\[")
_SINGLE_QUOTED = re.compile(r"'((?>(?:[^']|'')*))'")
_IN_DOUBLE_QUOTES = re.compile(rf'[^"`$]+|`.|""|\$\(|{_VARIABLE}|.', re.DOTALL)
_IN_BRACKETS = re.compile(r"""`.|'[^']*'|"(?>(?:[^"`]|`.)*)"|(?<=\s)\#[^\n]*|[(){}]""", re.DOTALL)
_ASSIGNMENT = re.compile(rf"({_VARIABLE})[ \t]*=[ \t]*")
_TO_JSON = re.compile(r" *\| *ConvertTo-Json", re.IGNORECASE)
_TO_JSON_AT_END = re.compile(r"\| *ConvertTo-Json[\w -]*$", re.IGNORECASE)
_TABLE_PIECE = re.compile(
    r"""[({] | [)}] | "[^"]*" | '[^']*'
    | (?<![\w$])(\w+)["']?[ ]*=[ ]*(?:"([^"$`]*)"|'([^']*)'|(-?\d{1,18}(?:\.\d{1,18})?)\b)?""",
    re.VERBOSE,
)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}
_BEFORE_CONDITION = frozenset(["if", "elseif", "while", "until", "for", "foreach", "switch"])


class PowerShellParser(Parser):
    SHELL = Shell.POWERSHELL
    COMMENT_STARTS = "#<"
    OPERATOR = re.compile(r"&&?|\|\||;")
    PIPE = re.compile(r"(?:\n[ \t]*+)?\|(?!\|)")  # Since version 7, a pipe may begin a line.
    REDIRECTION = re.compile(r"[\d*]?(?:>&(?=\d)|>>?)")

    _assigned: str | None = None  # the variable that takes the next command's result

    def closer(self) -> str:
        return self.peek() if self.peek() in (")", "}") else ""

    def comment(self, follows_word: bool) -> re.Match[str] | None:
        return self.match(_COMMENT)

    def node(self) -> Node | None:
        if assignment := self.match(_ASSIGNMENT):
            self._assigned, self.at = _name_of(assignment[1]), assignment.end()
            self.skip_lines()
        self.take(_CALL_OPERATOR)
        if self.peek() in ("(", "{"):
            return self._group()
        command = self.simple_command()
        if command and command.words and self._assigned:
            self._assign(self._assigned, command)
        self._assigned = None
        return command

    def _group(self) -> Compound:
        keyword, closer = ("(", ")") if self.peek() == "(" else ("block", "}")
        node = Compound(keyword, self.line_at(self.at), self.at)
        self.at += 1
        node.bodies.append(self.body())
        self.expect(closer)
        node.end = self.at
        return node

    def _assign(self, name: str, command: Command) -> None:
        value = command.words[0]
        is_literal = len(command.words) == 1 and value.raw[0] in "'\"@$0123456789"
        is_json = value.raw[0] in "@$" and str(value.parts[0]).startswith("{")
        if is_literal and (is_json or self.peek() != "|"):
            command.words = []
        else:
            value = value._replace(parts=(Substitution(value.raw, quoted=True),))
        command.assignments = [Assignment(name, value)]

    def argument(self, command: Command | None) -> Word | None:
        """A script block ends the command before it, and so does the condition of a keyword."""
        has_condition = command is not None and command.name.lower() in _BEFORE_CONDITION
        if self.peek() == "{" or (self.peek() == "(" and has_condition):
            return None
        return self.word()

    def word(self) -> Word | None:
        start, open_braces = self.at, 0
        parts: list[Part] = []
        while piece := self.match(_PIECE):
            text = piece[0]
            if text in ("\\", "^", "`") and parts and self.joins_word():
                continue
            open_braces += (text == "{") - (text == "}")
            if open_braces < 0 or (
                text in ("\\", "^", "`") and parts and self.is_at_continuation()
            ):
                break
            if text == "(" and self.text[start : self.at].lower() in _BEFORE_CONDITION:
                break
            parts += self._parts_from(piece)
        return self.make_word(start, parts)

    def _parts_from(self, piece: re.Match[str]) -> list[Part]:
        text = piece[0]
        if piece.lastgroup == "here_string":
            return [self._here_string(text[1])]
        if piece.lastgroup == "expression":
            return self._expression(text)
        if text == "'":
            return [self._single_quoted()]
        if text == '"':
            return self._double_quoted()
        if text == "<" and (placeholder := self.placeholder()):
            return [placeholder]
        self.at = piece.end()
        if text == "`":
            self.at += 1
            return [self.text[self.at - 1]]
        if piece.lastgroup != "variable":
            return [text]
        return [Substitution(text, True) if self.match(_MEMBER) else Variable(_name_of(text), True)]

    def _single_quoted(self) -> str:
        quoted = self.match(_SINGLE_QUOTED)
        if quoted is None:
            raise Unclosed("'", self.at)
        self.at = quoted.end()
        self.note_quote(quoted.start())
        return quoted[1].replace("''", "'")

    def _double_quoted(self) -> list[Part]:
        start = self.at
        self.at += 1
        parts: list[Part] = []
        while (text := self.take(_IN_DOUBLE_QUOTES)) != '"':
            if not text:
                raise Unclosed('"', start)
            if text == "$(":
                self.at -= len(text)
                parts.append(Substitution(self._bracketed(text), quoted=True))
            elif text[0] == "$" and len(text) > 1:
                parts.append(Variable(_name_of(text), quoted=True))
            elif text == '""' or (text[0] == "`" and len(text) == 2):
                parts.append(_ESCAPES.get(text[1], text[1]))
            else:
                parts.append(text)
        self.note_quote(start)
        return parts or [""]

    def _here_string(self, quote: str) -> Part:
        end = self.text.find(f"\n{quote}@", self.at + 2)
        if end < 0:
            raise Unclosed(f"@{quote}", self.at)
        text, self.at = self.text[self.at + 3 : end], end + 3
        return Substitution(text, quoted=True) if quote == '"' and "$" in text else text

    def _expression(self, opening: str) -> list[Part]:
        inner = self._bracketed(opening)
        is_json = self.match(_TO_JSON) or _TO_JSON_AT_END.search(inner[-80:])
        table = inner if opening == "@{" else inner.strip().removeprefix("@{")
        if is_json and (opening == "@{" or table != inner.strip()):
            return _as_json(table)
        return [Substitution(inner, quoted=True)]

    def _bracketed(self, opening: str) -> str:
        """Reads up to the bracket that closes this one, and returns the text between them."""
        start, depth = self.at + len(opening), 1
        for found in _IN_BRACKETS.finditer(self.text, start):
            depth += (found[0] in "({") - (found[0] in ")}")
            if depth == 0:
                self.at = found.end()
                return self.text[start : found.start()]
        raise Unclosed(opening, self.at)


def _as_json(table: str) -> list[Part]:
    """Returns what ConvertTo-Json makes of a hashtable. Only plain values are known."""
    parts: list[Part] = []
    depth = 0
    for piece in _TABLE_PIECE.finditer(table):
        depth += (piece[0] in "({") - (piece[0] in ")}")
        if piece[1] and depth == 0:
            text = piece[2] if piece[2] is not None else piece[3]
            plain = piece[4] if text is None else json.dumps(text)
            parts += [", ", f'"{piece[1]}": ', plain or Substitution("", quoted=True)]
    return ["{", *parts[1:], "}"]


def _name_of(variable: str) -> str:
    """Returns `HF_HOME` for `${env:HF_HOME}`."""
    return variable.strip("${}").rpartition(":")[2]
