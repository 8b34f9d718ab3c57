"""Lays a line of cmd out as one command a line, with a probe (probe.bat) after each.

`&&` and `||` become `if`s on the probe's variable. That gives them the meaning that they have on
Windows under Wine 8 too, which runs both sides whatever the first returns.
"""

import re
from dataclasses import dataclass, replace
from itertools import pairwise

from runthrough.pages.model import Shell
from runthrough.run.probing import CannotProbe, parse_for_probes
from runthrough.syntax.cmd import LITERAL
from runthrough.syntax.syntax import Body, Chain, Command, Compound, Pipeline

READS_STATUS = re.compile(r"\bif\s+(?:not\s+)?errorlevel\b|[%!]errorlevel[%!]", re.IGNORECASE)
# These are set to a line's number while a program runs whose status cmd will not see.
PIPED_VARIABLE, STARTED_VARIABLE = "RUNTHROUGH_PIPED", "RUNTHROUGH_STARTED"

_QUESTIONS = ("where", "find", "findstr", "fc")
_READS_OUTPUT = re.compile(r"\sin\s*\(\s*['`](.*)['`]\s*\)")  # of a command, in `for /f`
# These leave the error level alone when they fail.
_TAKE_AWAY = ("rd", "rmdir", "move", "ren", "rename")
_TIDY = ("rd", "rmdir", "md", "mkdir", "del", "erase")


def with_probes(text: str, first_line: int, probe: str, is_wine: bool = False) -> str:
    """`text` must be as a batch file needs it. Raises CannotProbe."""
    statements = parse_for_probes(text, first_line, Shell.CMD).statements
    layout = _Layout(text, probe, is_wine)
    rows = []
    for tree, following in pairwise([*(each.tree for each in statements), []]):
        inner = layout.body(tree, is_tested=False, is_read=layout.reads_status(following))
        is_simple = len(tree) == len(tree[0]) == 1 and isinstance(tree[0][0].nodes[0], Command)
        # They stay one block, so that every variable is expanded before the first command runs.
        rows += inner if is_simple else ["(", *inner, ")"]
        rows.append("if defined RUNTHROUGH_STOP exit /b 1")
    return "\n".join([*rows, "type nul"])  # which clears the error level


@dataclass(frozen=True)
class _Layout:
    """Turns a tree into rows. With `is_read`, the next command reads the error level."""

    text: str
    probe: str
    is_wine: bool
    outputs: str = ""  # the redirections of the groups around

    def reads_status(self, body: Body) -> bool:
        """Tells whether the first command of a body looks at the error level."""
        if not body:
            return False
        pipeline = body[0][0]
        node, end = pipeline.nodes[0], pipeline.end
        if isinstance(node, Compound):
            if node.keyword != "if" or node.header is None:
                return self.reads_status(node.bodies[0])
            end = node.header.end
        return READS_STATUS.search(self.text, pipeline.start, end) is not None

    def body(self, body: Body, is_tested: bool, is_read: bool = False) -> list[str]:
        rows: list[str] = []
        for chain, following in pairwise([*body, []]):
            is_read_here = self.reads_status([following]) if following else is_read
            own = self._alternatives(chain, is_tested, is_read_here)
            rows += _block("if not defined RUNTHROUGH_STOP", own) if rows else own
        return rows

    def _alternatives(self, chain: Chain, is_tested: bool, is_read: bool) -> list[str]:
        """In cmd, `&&` binds more tightly than `||`."""
        rows: list[str] = []
        start = 0
        for end, pipeline in enumerate(chain, 1):
            if pipeline.operator != "&&":
                is_last = end == len(chain)
                tested = is_tested or not is_last or (is_read and len(chain) > 1)
                own = self._steps(chain[start:end], tested, is_read and is_last)
                rows += _block("if defined RUNTHROUGH_NO", own) if rows else own
                start = end
        return rows

    def _steps(self, chain: Chain, is_tested: bool, is_read: bool) -> list[str]:
        rows: list[str] = []
        for pipeline in chain:
            is_last = pipeline is chain[-1]
            tested = is_tested or (not is_last and (is_read or _is_question(pipeline)))
            own = self._pipeline(pipeline, tested, is_read and is_last)
            rows += _block("if not defined RUNTHROUGH_NO", own) if rows else own
        return rows

    def _pipeline(self, pipeline: Pipeline, is_tested: bool, is_read: bool) -> list[str]:
        node = pipeline.nodes[0]
        commands = [each for each in pipeline.nodes if isinstance(each, Command)]
        if len(commands) == len(pipeline.nodes):
            if is_read:
                return [self._redirected(pipeline, commands)]
            return self._commands(pipeline, commands, is_tested)
        if isinstance(node, Command) or len(pipeline.nodes) > 1:
            raise CannotProbe(f"line {node.line}: a pipe runs its group in another cmd")
        if node.header is None:
            return self._group(node, is_tested, is_read)
        header = self.text[node.start : node.header.end]
        if node.keyword == "for":
            return self._loop(node, header, is_tested)
        then, *other = (self.body(each, is_tested) for each in node.bodies)
        otherwise = other[0] if other else ["set RUNTHROUGH_NO="]
        return [f"{header} (", *then, ") else (", *otherwise, ")"]

    def _group(self, node: Compound, is_tested: bool, is_read: bool) -> list[str]:
        (body,), trailer = node.bodies, node.trailer
        if trailer is None:
            return ["(", *self.body(body, is_tested, is_read), ")"]
        outputs = [each for each in trailer.redirections if ">" in each.operator]
        if self.is_wine and outputs:  # Wine ignores them, so each command appends by itself.
            appends = [f"{sign.rstrip('>')}>>{target.raw}" for sign, target in outputs]
            added = " ".join([*appends, *trailer.duplications])
            inner = replace(self, outputs=f"{self.outputs}{added} ")
            rows = [f"type nul >{target.raw}" for sign, target in outputs if ">>" not in sign]
            rows += inner.body(body, is_tested, is_read)
        else:
            closing = f") {self.text[trailer.start : trailer.end]}"
            rows = ["(", *self.body(body, is_tested, is_read), closing]
        if checks := _checks_before([trailer]):
            opening = [*checks, "type nul", self._call(node.line, is_tested)]
            return [*opening, *_block("if not defined RUNTHROUGH_NO", rows)]
        return rows

    def _loop(self, node: Compound, header: str, is_tested: bool) -> list[str]:
        body = _block("if not defined RUNTHROUGH_STOP", self.body(node.bodies[0], is_tested))
        source = _READS_OUTPUT.search(header.lower().replace("^", ""))
        if is_tested or source is None or _runs_question(source[1], node.line):
            return _block(header, body)
        unset = f"set {PIPED_VARIABLE}="
        return [f"{unset}{node.line}", *_block(header, [unset, *body]), unset]

    def _commands(self, pipeline: Pipeline, commands: list[Command], is_tested: bool) -> list[str]:
        first, name = commands[0], _name_of(commands[0])
        reads_status = self.reads_status([[pipeline]])
        keeps_status = reads_status and name in ("echo", "set")  # so it is an earlier command's
        is_tested = is_tested or keeps_status or (name in _TIDY and _hides_errors(first))
        before, after = _checks_before(commands), []
        operands = [word.raw for word in first.words[1:] if not word.raw.startswith("/")]
        if name in _TAKE_AWAY and operands:
            before += _fails(f"if not exist {operands[0]}")
            if name in ("rd", "rmdir"):
                after += _fails(f"if exist {operands[0]}")
        if name == "start" and "/wait" not in (word.raw.lower() for word in first.words):
            before.append(f"set {STARTED_VARIABLE}={first.line}")
        elif len(commands) > 1 and not is_tested:
            before.append(f"set {PIPED_VARIABLE}={first.line}")
        clearing = [] if reads_status else ["type nul"]
        command = self._redirected(pipeline, commands)
        return [*before, *clearing, command, *after, self._call(first.line, is_tested)]

    def _redirected(self, pipeline: Pipeline, commands: list[Command]) -> str:
        """Returns the pipeline's text, with any space at its end: `set` and `echo` keep that."""
        text = self.text[pipeline.start : pipeline.operator_start]
        # The layout adds brackets, which a `)` of the command's own would close.
        text = re.sub(rf"({LITERAL})|\)", lambda found: found[1] or "^)", text, flags=re.DOTALL)
        signs = [each.operator for command in commands for each in command.redirections]
        if not self.outputs or any(sign.lstrip("1").startswith(">") for sign in signs):
            return text
        # After `echo` a space would be printed, and before it Wine misreads `2>&1`.
        if len(commands) == 1 and _name_of(commands[0]) in ("echo", "set", ""):
            return re.sub(r"\d?>&\d", "", self.outputs) + text.lstrip("@")
        return f"{text} {self.outputs}"

    def _call(self, line: int, is_tested: bool) -> str:
        return f'call "{self.probe}" {"tested" if is_tested else line}'


def _name_of(command: Command) -> str:
    """Returns `echo` for `ECHO.`, and `rd` for `rd/s`."""
    return re.split(r"[./]", command.name.lower())[0] or command.name


def _hides_errors(command: Command) -> bool:
    signs = [sign for sign, target in command.redirections if target.raw.lower() == "nul"]
    return "2>" in signs or (bool(signs) and "2>&1" in command.duplications)


def _is_question(pipeline: Pipeline) -> bool:
    """A command whose errors are thrown away is also run only to learn whether it works."""
    commands = [node for node in pipeline.nodes if isinstance(node, Command)]
    return bool(commands) and (
        _name_of(commands[-1]) in _QUESTIONS or any(map(_hides_errors, commands))
    )


def _runs_question(text: str, line: int) -> bool:
    statements = parse_for_probes(text, line, Shell.CMD).statements
    return any(_is_question(each.tree[-1][-1]) for each in statements)


def _checks_before(commands: list[Command]) -> list[str]:
    """A redirection that fails leaves the error level alone, so each is tried beforehand."""
    rows = []
    for operator, target in (each for command in commands for each in command.redirections):
        if target.raw.lower() in ("nul", "con"):
            continue
        if operator.endswith("<"):
            rows += _fails(f"if not exist {target.raw}")
        else:
            rows += ["set RUNTHROUGH_SHUT=1", f">>{target.raw} set RUNTHROUGH_SHUT="]
            rows += _fails("if defined RUNTHROUGH_SHUT")
    return rows


def _fails(condition: str) -> list[str]:
    """This is a block because Wine miscounts the brackets around an `if` on one line."""
    return _block(condition, ["set RUNTHROUGH_BAD=1"])


def _block(head: str, rows: list[str]) -> list[str]:
    return [f"{head} (", *rows, ")"]
