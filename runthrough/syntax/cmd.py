"""cmd's quoting and variables, and the C runtime's splitting of arguments.

A line is read twice on Windows. cmd pairs off every `"` to decide whether `^`, `&`, `|` and `>`
are special; then the program splits what is left, and to it `\\"` is a literal quote.
"""

import re

from runthrough.pages.model import Shell
from runthrough.syntax.bash import as_assignment
from runthrough.syntax.lexer import LINE_END, PLACEHOLDER, Lexer
from runthrough.syntax.syntax import (
    Assignment,
    Command,
    ProblemKind,
    Substitution,
    Variable,
    Word,
)

_CONDITION = re.compile(r"if (?:/i )?(?:not )?(?:(?:exist|defined|errorlevel) \S+|\S+==\S+) ?")
_TAKES_ANY_TEXT = ("echo", "set", "title")


class CmdLexer(Lexer):
    SHELL = Shell.CMD
    COMMENT = re.compile(r"@?rem(?:\s|$)|:|#", re.IGNORECASE)
    TOKENS = re.compile(
        rf"""(?P<space>[ \t]+)
        | (?P<redirection>\d?>>?(?:&\d)?)
        | (?P<text>[^\s\\^`"%!<>|&()]+)
        | (?P<newline>\n)
        | (?P<quote>\\*")
        | {LINE_END}
        | (?P<escape>\^.)
        | (?P<variable>%[A-Za-z_][\w()]*%|![A-Za-z_]\w*!)
        | (?P<computed>%[A-Za-z_]\w*:[^%\n]{{1,80}}%|%%?~[a-z]*\w|%%[A-Za-z]\b)
        | {PLACEHOLDER}
        | (?P<input><)
        | (?P<operator>&&?|\|\|?|[()])
        | (?P<other>\\+(?=\\)|.)""",
        re.VERBOSE,
    )

    cmd_quoted = False
    argument_quoted = False

    def on_quote(self, token: re.Match[str]) -> None:
        backslashes, escaped = divmod(len(token[0]) - 1, 2)
        self.cmd_quoted = not self.cmd_quoted
        self.parts.append("\\" * backslashes + '"' * escaped)
        if escaped:
            return
        if self.argument_quoted and self.text.startswith('"', self.position):
            self.parts.append('"')
            self.position += 1
            self.cmd_quoted = not self.cmd_quoted
        else:
            self.argument_quoted = not self.argument_quoted

    def on_space(self, token: re.Match[str]) -> None:
        (self.on_text if self.argument_quoted else super().on_space)(token)

    def on_escape(self, token: re.Match[str]) -> None:
        if self.cmd_quoted or token[0][1] == '"':
            self.parts.append("^" if self.cmd_quoted else "")
            self.position -= 1
            self.cmd_quoted = True
        else:
            self.parts.append(token[0][1])

    def on_variable(self, token: re.Match[str]) -> None:
        self.parts.append(Variable(token[0][1:-1], self.argument_quoted))

    def on_computed(self, token: re.Match[str]) -> None:
        self.parts.append(Substitution(token[0], quoted=True))

    def on_redirection(self, token: re.Match[str]) -> None:
        (self.on_text if self._is_quoted() else super().on_redirection)(token)

    on_input = on_redirection

    def on_placeholder(self, token: re.Match[str]) -> None:
        (self.on_text if self._is_quoted() else super().on_placeholder)(token)

    def on_operator(self, token: re.Match[str]) -> None:
        opens = token[0] == "(" and not self.parts
        closes = token[0] == ")" and self.depth > 0
        if self._is_quoted() or (token[0] in "()" and not opens and not closes):
            self.on_text(token)
        else:
            super().on_operator(token)
            self.depth += opens - closes

    def _is_quoted(self) -> bool:
        return self.cmd_quoted or self.argument_quoted

    def on_line_end(self, token: re.Match[str]) -> None:
        if self.cmd_quoted:
            self._note_unclosed()
        super().on_line_end(token)

    def on_newline(self, token: re.Match[str]) -> None:
        self._note_unclosed()
        super().on_newline(token)

    def _note_unclosed(self) -> None:
        """A quote never spans lines in cmd."""
        name = self.command.name.lower() if self.command else ""
        # `"c:\models\"` balances for cmd, and its own commands accept it.
        ends_folder = not self.cmd_quoted and ":\\" in self.lines[self.row].text
        if self.argument_quoted and name not in _TAKES_ANY_TEXT and not ends_folder:
            self.spanning_quotes = []
            at = self.text.rfind('"', 0, self.position)
            self.problem(ProblemKind.UNCLOSED, self.source.part(at, at + 1), '"')
            self.script.complete = False
        self.cmd_quoted = self.argument_quoted = False

    def add_word(self, command: Command, word: Word) -> None:
        if not command.words and word.raw.startswith("@") and isinstance(word.parts[0], str):
            word = word.cut(1)._replace(parts=(word.parts[0][1:], *word.parts[1:]))
        command.words.append(word)

    def finish(self, command: Command) -> None:
        plain = " ".join(word.raw.replace(" ", "_") for word in command.words).lower()
        if condition := _CONDITION.match(plain):
            command.words = command.words[len(condition[0].split()) :] or command.words
            command.conditional = True
        elif plain.startswith(("do ", "else ")):
            command.words = command.words[1:]
            command.conditional = True
        if command.name.lower() == "set" and (assignment := _assignment_of(command.words[1:])):
            command.words, command.assignments = [], [assignment]


def _assignment_of(words: list[Word]) -> Assignment | None:
    """`set NAME=a b` takes the rest of the line, and `set /p` or `/a` computes it."""
    computed = bool(words) and words[0].raw.startswith("/")
    words = words[computed:]
    if not words:
        return None
    parts = [part for word in words for part in (" ", *word.parts) if part != ""][1:]
    raw = words[0].source.text[words[0].start : words[-1].start + len(words[-1].raw)]
    assignment = as_assignment(words[0]._replace(parts=(*parts, ""), raw=raw))
    if assignment and computed:
        unknown = assignment.value._replace(parts=(Substitution(raw, quoted=True),))
        return assignment._replace(value=unknown)
    return assignment
