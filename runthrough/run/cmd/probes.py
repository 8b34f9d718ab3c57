"""Lays a line of cmd out as one command a line, with a probe (drivers/probe.bat) after each.

`&&` and `||` become `if`s on the probe's variable. That gives them the meaning that they have on
Windows under Wine 8 too, which runs both sides whatever the first returns.
"""

import re
from dataclasses import dataclass, field, replace

READS_STATUS = re.compile(r"\bif\s+(?:not\s+)?errorlevel\b|[%!]errorlevel[%!]", re.IGNORECASE)
# Set to a line's number while a program runs whose status cmd will not see.
PIPED_VARIABLE, STARTED_VARIABLE = "RUNTHROUGH_PIPED", "RUNTHROUGH_STARTED"

_OPERATORS = ("&", "||", "&&")  # the loosest first
_LITERAL = r'"[^"\n]*"?|\^\n?.'
_WORD = rf"(?:{_LITERAL}|[^\s&|<>()=])+"
_IF = (
    rf"@?if\s+(?:/i\s+)?(?:not\s+)?(?:(?:exist|defined|errorlevel)\s+|{_WORD}\s*==\s*"
    rf"|{_WORD}\s+(?:equ|neq|lss|leq|gtr|geq)\s+){_WORD}"
)
_FOR = rf"@?for\s(?:{_LITERAL}|[^(\n])*\((?:{_LITERAL}|[^)])*\)\s*do\b"
_BLANKS = r"(?:[ \t]|\^\n(?=[ \t]))*"
_LINE_ENDS = r"(?:\s|@?(?:rem\b|::)[^\n]*)*"
_PIECE = re.compile(rf"{_LITERAL}|\d?[<>]&\d|\|(?!\|)|[^&|\n]", re.DOTALL)
_REDIRECTION = re.compile(rf"{_LITERAL}|(\d?>>?|<)[ \t]*({_WORD})", re.DOTALL)
_OVERWRITES = re.compile(rf"(?<!>)>[ \t]*({_WORD})")
_QUESTION = re.compile(r"(?:^|\|)\s*@?(?:where|find|findstr|fc)\b[^|]*$|2>(?:\s*nul|&1.*>\s*nul)")
_HIDES_ERRORS = re.compile(r"2>\s*nul|>\s*nul.*2>&1")
_READS_OUTPUT = re.compile(r"\sin\s*\(\s*['`](.*)['`]\s*\)")  # of a command, in `for /f`
# These leave the error level alone when they fail.
_TAKES_AWAY = re.compile(rf"@?(rd|rmdir|move|ren|rename)(?:\s*/[-\w]+)*\s+({_WORD})", re.IGNORECASE)
_TIDIES = re.compile(r"@?(?:rd|rmdir|md|mkdir|del|erase)\b")


class NotUnderstood(Exception):
    pass


@dataclass
class _Node:
    kind: str  # an operator, "(", "if", "for", or "" for a command or a pipeline
    text: str = ""  # the command, the head of an `if` or a `for`, or a group's redirections
    parts: list["_Node"] = field(default_factory=list)
    line: int = 0


def with_probes(text: str, first_line: int, probe: str, is_wine: bool = False) -> str:
    """`text` is as a batch file needs it. Raises NotUnderstood."""
    parser = _Parser(text, first_line)
    lines = parser.lines()
    if parser.at < len(text):
        raise NotUnderstood
    rows = []
    for node, is_read in _with_readers(lines):
        inner = _Layout(probe, is_wine).rows(node, False, is_read)
        # One block, so that every variable is expanded before the first command runs.
        rows += ["(", *inner, ")"] if node.kind else inner
        rows.append("if defined RUNTHROUGH_STOP exit /b 1")
    return "\n".join([*rows, "type nul"])  # which clears the error level


class _Parser:
    def __init__(self, text: str, first_line: int) -> None:
        self.text, self.first_line = text, first_line
        self.at = self.depth = 0

    def lines(self) -> list[_Node]:
        nodes = []
        self.take(_LINE_ENDS)
        while self.at < len(self.text) and self.text[self.at] != ")":
            nodes.append(self.joined())
            self.take(_LINE_ENDS)
        return nodes

    def joined(self, level: int = 0) -> _Node:
        if level == len(_OPERATORS):
            return self.command()
        operator, parts = _OPERATORS[level], [self.joined(level + 1)]
        while self.take(re.escape(operator) + "(?!&)"):
            if not (level == 0 and self.take(r"@?rem\b[^\n]*|::[^\n]*")):
                parts.append(self.joined(level + 1))
        return _Node(operator, parts=parts) if len(parts) > 1 else parts[0]

    def command(self) -> _Node:
        self.take(r"(?:\^\n)?" + _BLANKS)
        line = self.first_line + self.text.count("\n", 0, self.at)
        if self.take(r"@?\("):
            self.depth += 1
            parts = self.lines()
            self.depth -= 1
            if not self.take(r"\)"):
                raise NotUnderstood
            return _Node("(", self.take(rf"(?:\s*\d?(?:>>?|<)(?:&\d|[ \t]*{_WORD}))*"), parts, line)
        if head := self.take(_IF):
            parts = [self.joined()]
            return _Node("if", head, [*parts, self.joined()] if self.take(r"else\b") else parts)
        if head := self.take(_FOR):
            return _Node("for", head, [self.joined()], line)
        text = ""
        while (piece := _PIECE.match(self.text, self.at)) and not (piece[0] == ")" and self.depth):
            text += "^)" if piece[0] == ")" else piece[0]
            self.at = piece.end()
        if (
            not text.strip()
            or re.match(r"@?(?:if|for)\s|\|", text, re.I)
            or re.search(r"\|\s*\(", text)
        ):
            raise NotUnderstood
        return _Node("", text, line=line)

    def take(self, pattern: str) -> str:
        found = re.compile(f"{_BLANKS}({pattern})", re.IGNORECASE).match(self.text, self.at)
        self.at = found.end() if found else self.at
        return found[1] if found else ""


@dataclass
class _Layout:
    probe: str
    is_wine: bool
    outputs: str = ""  # the redirections of the groups around

    def rows(self, node: _Node, is_tested: bool, is_read: bool = False) -> list[str]:
        """`is_read`: the next command looks at the error level, which a probe would change."""
        match node.kind:
            case "":
                return [self._redirected(node.text)] if is_read else self._command(node, is_tested)
            case "&":
                return self._sequence(node.parts, is_tested, is_read)
            case "(":
                return self._group(node, is_tested, is_read)
            case "for":
                return self._loop(node, is_tested)
            case "if":
                then, *other = (self.rows(part, is_tested) for part in node.parts)
                otherwise = other[0] if other else ["set RUNTHROUGH_NO="]
                return [f"{node.text} (", *then, ") else (", *otherwise, ")"]
        rows: list[str] = []
        for part in node.parts:
            is_last = part is node.parts[-1]
            asks = not is_last and (node.kind == "||" or _QUESTION.search(part.text.lower()))
            own = self.rows(part, is_tested or is_read or bool(asks), is_read and is_last)
            guard = "if defined" if node.kind == "||" else "if not defined"
            rows += _block(f"{guard} RUNTHROUGH_NO", own) if rows else own
        return rows

    def _group(self, node: _Node, is_tested: bool, is_read: bool) -> list[str]:
        rows = ["(", *self._sequence(node.parts, is_tested, is_read), f") {node.text}".rstrip()]
        if self.is_wine and ">" in node.text:  # it ignores that, so each command appends by itself
            inner = replace(self, outputs=self.outputs + _OVERWRITES.sub(r">>\1", node.text) + " ")
            rows = [f"type nul >{target}" for target in _OVERWRITES.findall(node.text)]
            rows += inner._sequence(node.parts, is_tested, is_read)
        if checks := _checks_before(node.text):
            opening = [*checks, "type nul", self._call(node, is_tested)]
            return [*opening, *_block("if not defined RUNTHROUGH_NO", rows)]
        return rows

    def _loop(self, node: _Node, is_tested: bool) -> list[str]:
        body = _block("if not defined RUNTHROUGH_STOP", self.rows(node.parts[0], is_tested))
        source = _READS_OUTPUT.search(node.text.lower().replace("^", ""))
        if is_tested or not source or _QUESTION.search(source[1]):
            return _block(node.text, body)
        unset = f"set {PIPED_VARIABLE}="
        return [f"{unset}{node.line}", *_block(node.text, [unset, *body]), unset]

    def _sequence(self, nodes: list[_Node], is_tested: bool, is_read: bool) -> list[str]:
        rows: list[str] = []
        for node, is_read_here in _with_readers(nodes):
            own = self.rows(node, is_tested, is_read_here or (is_read and node is nodes[-1]))
            rows += _block("if not defined RUNTHROUGH_STOP", own) if rows else own
        return rows

    def _command(self, node: _Node, is_tested: bool) -> list[str]:
        text, syntax = node.text, re.sub(_LITERAL, "_", node.text).lower()
        is_tested = is_tested or bool(_TIDIES.match(syntax) and _HIDES_ERRORS.search(syntax))
        before, after = _checks_before(text), []
        if taken := _TAKES_AWAY.match(text):
            before += _fails(f"if not exist {taken[2]}")
            if taken[1].lower() in ("rd", "rmdir"):
                after += _fails(f"if exist {taken[2]}")
        if re.match(r"@?start\b(?!.*/wait)", syntax):
            before.append(f"set {STARTED_VARIABLE}={node.line}")
        elif "|" in syntax and not is_tested:
            before.append(f"set {PIPED_VARIABLE}={node.line}")
        clearing = [] if _reads_status(node) else ["type nul"]
        return [*before, *clearing, self._redirected(text), *after, self._call(node, is_tested)]

    def _redirected(self, text: str) -> str:
        """After `echo` a space would be printed, and before it Wine misreads `2>&1`."""
        syntax = re.sub(_LITERAL, "_", text).lower()
        if not self.outputs or re.search(r"(?<!\s2)(?<!>)>", syntax):
            return text
        if re.fullmatch(r"@?(?:echo|set)\b[^|]*", syntax):
            return re.sub(r"\d?>&\d", "", self.outputs) + text.lstrip("@")
        return f"{text} {self.outputs}"

    def _call(self, node: _Node, is_tested: bool) -> str:
        return f'call "{self.probe}" {"tested" if is_tested else node.line}'


def _checks_before(text: str) -> list[str]:
    """A redirection that fails leaves the error level alone, so each is tried beforehand."""
    rows = []
    for operator, target in _REDIRECTION.findall(text):
        if operator == "<" and target.lower() != "nul":
            rows += _fails(f"if not exist {target}")
        elif operator and target.lower() not in ("nul", "con"):
            rows += ["set RUNTHROUGH_SHUT=1", f">>{target} set RUNTHROUGH_SHUT="]
            rows += _fails("if defined RUNTHROUGH_SHUT")
    return rows


def _fails(condition: str) -> list[str]:
    """As a block: after an `if` on one line, Wine miscounts the brackets around it."""
    return _block(condition, ["set RUNTHROUGH_BAD=1"])


def _block(head: str, rows: list[str]) -> list[str]:
    return [f"{head} (", *rows, ")"]


def _with_readers(nodes: list[_Node]) -> list[tuple[_Node, bool]]:
    return list(zip(nodes, [*map(_reads_status, nodes[1:]), False], strict=False))


def _reads_status(node: _Node) -> bool:
    if node.kind in ("", "if"):
        return READS_STATUS.search(node.text) is not None
    return any(map(_reads_status, node.parts[:1]))
