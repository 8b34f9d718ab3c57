"""Reads cmd's commands, groups, `if` and `for`, and splits arguments as the C runtime does.

A line is read twice on Windows. cmd pairs off every `"` to decide whether `^`, `&`, `|` and `>`
are special; then the program splits what is left, and to it `\\"` is a literal quote.
"""

import re

from runthrough.pages.model import Shell
from runthrough.syntax.bash_words import as_assignment
from runthrough.syntax.parser import Parser
from runthrough.syntax.syntax import (
    Assignment,
    Command,
    Compound,
    Node,
    Part,
    ProblemKind,
    Substitution,
    Variable,
    Word,
)

# This is text in which no character is special to cmd: a quoted string, or an escaped character.
LITERAL = r'(?>"[^"\n]*"?|\^\n?.)'

_TOKEN = rf'(?:{LITERAL}|[^\s&|<>()="^])+'
_IF = re.compile(
    rf"@?(if)\s+(?:/i\s+)?(?:not\s+)?(?:(?:exist|defined|errorlevel|cmdextversion)\s+"
    rf"|{_TOKEN}\s*==\s*|{_TOKEN}\s+(?:equ|neq|lss|leq|gtr|geq)\s+){_TOKEN}",
    re.IGNORECASE,
)
_FOR = re.compile(
    rf'@?(for)\s(?:{LITERAL}|[^("^\n]){{0,500}}\((?:{LITERAL}|[^)"^]){{0,2000}}\)\s*do\b',
    re.IGNORECASE,
)
_GROUP = re.compile(r"@?\(")
_ELSE = re.compile(r"(?:(?<=\))|(?<=\)\s))\s?else\b", re.IGNORECASE)
_COMMENT = re.compile(r"(?:@?rem(?=\s)|::)[^\n]*", re.IGNORECASE)
_LABEL_OR_REMARK = re.compile(r"[:#][^\n]*")
_PIECE = re.compile(
    r"""(?P<text>[^ \t\n\\^`"%!<>|&)]+)
    | (?P<quote>\\*+")
    | (?P<variable>%[A-Za-z_][\w()]*+%|![A-Za-z_]\w*+!)
    | (?P<computed>%[A-Za-z_]\w*+:[^%\n"]{1,80}%|%%?~[a-z]*\w|%%[A-Za-z]\b)
    | (?P<other>\\+(?=\\)|.)""",
    re.VERBOSE,
)
_TAKES_ANY_TEXT = ("echo", "set", "title")


class CmdParser(Parser):
    SHELL = Shell.CMD
    COMMENT_STARTS = "@rR:#"
    OPERATOR = re.compile(r"&&?|\|\|")
    PIPE = re.compile(r"\|(?!\|)")
    REDIRECTION = re.compile(r"\d?(?:[<>]&(?=\d)|>>?|<)")

    _open_groups = 0
    _cmd_quoted = False
    _argument_quoted = False

    def closer(self) -> str:
        if self.peek() == ")":
            return ")"
        found = self.match(_ELSE)
        return found[0] if found else ""

    def comment(self, follows_word: bool) -> re.Match[str] | None:
        if follows_word:
            return None
        return self.match(_COMMENT) or (self.match(_LABEL_OR_REMARK) if self.repairs else None)

    def skip_to_operand(self) -> None:
        self.skip_blanks()

    def node(self) -> Node | None:
        if self.match(_GROUP):
            return self._group()
        if header := self.match(_IF) or self.match(_FOR):
            return self._if_or_for(header)
        command = self.simple_command()
        if command is None:
            return None
        self._note_unclosed_quote(command)
        if command.name.lower() in ("if", "for"):
            self.error(f"this form of {command.name} is unknown", command.start)
        if command.name.lower() == "set" and (assignment := _assignment_of(command.words[1:])):
            command.words, command.assignments = [], [assignment]
        return command

    def _group(self) -> Compound:
        node = Compound("(", self.line_at(self.at), self.at)
        self.take(_GROUP)
        self._open_groups += 1
        node.bodies.append(self.body())
        self._open_groups -= 1
        self.expect(")")
        node.end = self.at
        if self.skip_blanks() and self.match(self.REDIRECTION):
            node.trailer = self.simple_command()
            node.end = node.trailer.end if node.trailer else node.end
        return node

    def _if_or_for(self, header: re.Match[str]) -> Compound:
        """Each takes the rest of the line as its body."""
        node = Compound(header[1].lower(), self.line_at(self.at), self.at)
        self.at = header.end(1)
        keyword = self.word_from(header.start(1), header[1])
        self.at = header.end()
        rest = self.word_from(header.end(1), Substitution(self.text[keyword.end : self.at], True))
        node.header = self.command_of([keyword, rest])
        with self.nested():
            node.bodies.append(self.line())
            if node.keyword == "if" and self.take(_ELSE):
                node.bodies.append(self.line())
        if not all(node.bodies):
            self.expected("a command")
        node.end = self.at
        return node

    # Words

    def redirection(self) -> str:
        return "" if self._is_quoted() else super().redirection()

    def add_word(self, command: Command, word: Word) -> None:
        if not command.words and word.raw.startswith("@") and isinstance(word.parts[0], str):
            word = word.cut(1)._replace(parts=(word.parts[0][1:], *word.parts[1:]))
        command.words.append(word)

    def word(self) -> Word | None:
        start = self.at
        parts: list[Part] = []
        while piece := self.match(_PIECE):
            text = piece[0]
            if text in ("\\", "^", "`") and parts and not self._cmd_quoted and self.joins_word():
                continue
            if text == "<" and not self._is_quoted() and (placeholder := self.placeholder()):
                parts.append(placeholder)
                continue
            if piece.lastgroup == "other" and self._ends_word(text, has_start=bool(parts)):
                break
            self.at = piece.end()
            if piece.lastgroup == "quote":
                parts.append(self._quote(text))
            elif piece.lastgroup == "variable":
                parts.append(Variable(text[1:-1], self._argument_quoted))
            elif piece.lastgroup == "computed":
                parts.append(Substitution(text, quoted=True))
            else:
                parts.append(self._escaped() if text == "^" and not self._cmd_quoted else text)
        return self.make_word(start, parts)

    def _ends_word(self, character: str, has_start: bool) -> bool:
        if character in " \t":
            return not self._argument_quoted
        if character in "\\^`":
            is_literal = self._cmd_quoted and not self.repairs
            return has_start and not is_literal and self.is_at_continuation()
        is_special = character in "<>|&" or (character == ")" and self._open_groups > 0)
        return is_special and not self._is_quoted()

    def _is_quoted(self) -> bool:
        """An author means `&` inside `"{\\"a & b\\"}"` to be text, although cmd acts on it."""
        return self._cmd_quoted or (self._argument_quoted and self.repairs is not None)

    def _escaped(self) -> str:
        """Reads the character after a caret. The program still takes an escaped quote for one."""
        if self.peek() == '"':
            self._cmd_quoted = True  # which the quote itself undoes
            return ""
        self.at += 1
        return self.text[self.at - 1]

    def _quote(self, text: str) -> str:
        """Acts on a quote and the backslashes before it, and returns what the program gets."""
        backslashes, is_escaped = divmod(len(text) - 1, 2)
        self._cmd_quoted = not self._cmd_quoted
        if is_escaped:
            return "\\" * backslashes + '"'
        if self._argument_quoted and self.peek() == '"':
            self.at += 1
            self._cmd_quoted = not self._cmd_quoted
            return "\\" * backslashes + '"'
        self._argument_quoted = not self._argument_quoted
        return "\\" * backslashes

    def skip_blanks(self, command: Command | None = None) -> str:
        if command and self._cmd_quoted and self.peek() in ("\n", "^"):
            self._note_unclosed_quote(command)
        return super().skip_blanks(command)

    def _note_unclosed_quote(self, command: Command) -> None:
        """A quote never spans lines in cmd."""
        is_open = self._argument_quoted and self._cmd_quoted
        if self.repairs and is_open and command.name.lower() not in _TAKES_ANY_TEXT:
            at = self.text.rfind('"', 0, self.at)
            self.repairs.add(ProblemKind.UNCLOSED, self.source.part(at, at + 1), '"')
            self.script.complete = False
        self._cmd_quoted = self._argument_quoted = False


def _assignment_of(words: list[Word]) -> Assignment | None:
    """`set NAME=a b` takes the rest of the line, and `set /p` or `/a` computes it."""
    computed = bool(words) and words[0].raw.startswith("/")
    words = words[computed:]
    if not words:
        return None
    parts = [part for word in words for part in (" ", *word.parts) if part != ""][1:]
    raw = words[0].source.text[words[0].start : words[-1].end]
    assignment = as_assignment(words[0]._replace(parts=(*parts, ""), raw=raw))
    if assignment and computed:
        unknown = assignment.value._replace(parts=(Substitution(raw, quoted=True),))
        return assignment._replace(value=unknown)
    return assignment
