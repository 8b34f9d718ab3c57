"""PowerShell's quoting, variables, here-strings and parentheses."""

import json
import re

from runthrough.pages.model import Shell
from runthrough.syntax.lexer import LINE_END, PLACEHOLDER, Lexer
from runthrough.syntax.syntax import Assignment, Command, Part, Substitution, Variable

_VARIABLE = r"\$(?:\{(?:\w+:)?\w+\}|(?:\w+:(?=\w))?\w+)"
_SINGLE_QUOTED = re.compile(r"((?>(?:[^']|'')*))'")
_IN_DOUBLE_QUOTES = re.compile(rf'[^"`$]+|`.|""|\$\(|{_VARIABLE}|.', re.DOTALL)
_IN_BRACKETS = re.compile(r"""`.|'[^']*'|"(?>(?:[^"`]|`.)*)"|[(){}]""", re.DOTALL)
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


class PowerShellLexer(Lexer):
    SHELL = Shell.POWERSHELL
    TOKENS = re.compile(
        rf"""(?P<space>[ \t]+)
        | (?P<redirection>[\d*]?>>?(?:&\d)?)
        | (?P<here_string>@['"]\n)
        | (?P<expression>[@$]\(|@\{{)
        | (?P<text>[^\s\\^`'"$<>;|&(){{}}\#]+)
        | (?P<newline>\n)
        | {LINE_END}
        | (?P<comment>\#[^\n]*)
        | (?P<single_quote>')
        | (?P<double_quote>")
        | (?P<variable>{_VARIABLE})
        | (?P<escape>`.)
        | {PLACEHOLDER}
        | (?P<bracket>[(){{}}])
        | (?P<operator>&&?|\|\|?|;)
        | (?P<other>.)""",
        re.VERBOSE,
    )

    assigned: str | None = None  # the variable that the command being read is assigned to

    def on_escape(self, token: re.Match[str]) -> None:
        self.parts.append(token[0][1])

    def on_variable(self, token: re.Match[str]) -> None:
        at_start = self.command is None and not self.parts
        if at_start and (assignment := _ASSIGNMENT.match(self.text, token.start())):
            self.assigned = _name_of(assignment[1])
            self.position = assignment.end()
        elif re.match(r"\.[A-Za-z]|\[", self.text[self.position : self.position + 2]):
            self.parts.append(Substitution(token[0], quoted=True))
        else:
            self.parts.append(Variable(_name_of(token[0]), quoted=True))

    def on_single_quote(self, token: re.Match[str]) -> None:
        if quoted := _SINGLE_QUOTED.match(self.text, self.position):
            self.parts.append(quoted[1].replace("''", "'"))
            self.pass_quote(quoted.end())
        else:
            self.unclosed("'")

    def on_double_quote(self, token: re.Match[str]) -> None:
        parts: list[Part] = [""]
        position: int | None = self.position
        while position and (piece := _IN_DOUBLE_QUOTES.match(self.text, position)):
            text, position = piece[0], piece.end()
            if text == '"':
                self.parts += parts
                self.pass_quote(position)
                return
            if text == "$(":
                position = self._closing_bracket(position)
                parts.append(Substitution(self.text[piece.end() : (position or 1) - 1], True))
            elif text[0] == "$" and len(text) > 1:
                parts.append(Variable(_name_of(text), quoted=True))
            elif text == '""' or (text[0] == "`" and len(text) == 2):
                parts.append(_ESCAPES.get(text[1], text[1]))
            else:
                parts.append(text)
        self.unclosed('"')

    def on_here_string(self, token: re.Match[str]) -> None:
        quote = token[0][1]
        end = self.text.find(f"\n{quote}@", self.position - 1)
        if end < 0:
            self.unclosed(f"@{quote}")
            return
        text = self.text[self.position : end]
        self.parts.append(Substitution(text, True) if quote == '"' and "$" in text else text)
        self.jump(end + 3)

    def on_expression(self, token: re.Match[str]) -> None:
        end = self._closing_bracket(self.position)
        if end is None:
            self.unclosed(token[0])
            return
        inner = self.text[self.position : end - 1]
        is_json = _TO_JSON.match(self.text, end) or _TO_JSON_AT_END.search(inner[-80:])
        table = inner if token[0] == "@{" else inner.strip().removeprefix("@{")
        if is_json and (token[0] == "@{" or table != inner.strip()):
            self.parts += _as_json(table)
        else:
            self.parts.append(Substitution(inner, quoted=True))
        self.jump(end)

    def on_bracket(self, token: re.Match[str]) -> None:
        mark = token[0]
        name = self.command.name.lower() if self.command else ""
        if mark in "{}" and self.parts:
            self.on_text(token)
        elif mark == "(" and (self.parts or (name and name not in _BEFORE_CONDITION)):
            self.on_expression(token)
        else:
            self.end_command(token.start(), mark)
            self.depth = max(self.depth + (mark == "{") - (mark == "}"), 0)

    def _closing_bracket(self, position: int) -> int | None:
        depth = 1
        for found in _IN_BRACKETS.finditer(self.text, position):
            depth += (found[0] in "({") - (found[0] in ")}")
            if depth == 0:
                return found.end()
        return None

    def takes_next_line(self, command: Command, text: str) -> bool:
        # PowerShell 7 lets a pipe begin the next line.
        return not text.startswith("|") and super().takes_next_line(command, text)

    def finish(self, command: Command) -> None:
        name, self.assigned = self.assigned, None
        if name is None:
            return
        value = command.words[0]
        is_literal = len(command.words) == 1 and value.raw[0] in "'\"@$0123456789"
        is_json = value.parts[0] == "{"
        if is_literal and (is_json or not command.terminator.strip(";}")):
            command.words = []
        else:
            value = value._replace(parts=(Substitution(value.raw, True),))
        command.assignments = [Assignment(name, value)]


def _as_json(table: str) -> list[Part]:
    """What ConvertTo-Json makes of a hashtable. A value that is not a plain one is unknown."""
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
    """`${env:HF_HOME}` -> `HF_HOME`"""
    return variable.strip("${}").rpartition(":")[2]
