"""Which variables a block sets, and which it reads without having set them."""

import ast
import builtins
import re
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from runthrough.pages.model import Line, Shell
from runthrough.syntax import parse_script
from runthrough.syntax.syntax import Command, Substitution, Variable, Word

ANY = "*"  # what `source` or `eval` may set

# `${X:-y}` has a default, but `${X:-}/` is still the root folder. `$(X)` is make's.
_IN_BASH = (
    r"\$(?:\((?=[A-Z_]+\))|\{[#!]?(?!\w+(?::?\+|:?[-=](?![\"']*\}\"?/))))?(?P<name>[A-Za-z_]\w*)"
)
_POWERSHELL_NAME = r"\$\{?(?:(?P<env>env:)|global:|script:)?(?P<name>\w+)\b(?!:\w)\}?"
_LOOP_VARIABLE = r"(?<![^(])\$\w+\s+in\s"
_READS = {
    Shell.BASH: re.compile(_IN_BASH),
    Shell.CMD: re.compile(r"([%!])(?P<name>[A-Za-z_]\w*)(?::[^%!\n]*)?\1"),
    Shell.POWERSHELL: re.compile(
        rf"(?!{_LOOP_VARIABLE})(?>{_POWERSHELL_NAME})(?!\s*(?:=|\?\?))", re.IGNORECASE
    ),
}
_SETS = {
    Shell.BASH: re.compile(r"\$\{(?P<name>\w+):?="),
    Shell.CMD: re.compile(r"^set /a \"?(?P<name>\w+)", re.IGNORECASE),
    Shell.POWERSHELL: re.compile(
        rf'"[^"]*"|(?={_LOOP_VARIABLE})\$(?P<each>\w+)|{_POWERSHELL_NAME}\s*(?:\+|\?\?)?='
        r"|(?:(?:Set|New)-Variable (?:-Name )?|-(?:Out|Error)?Variable )['\"]?(?P<own>\w+)['\"]?"
        r"|(?:(?:Set|New)-Item (?:-Path )?['\"]?env:\\?|SetEnvironmentVariable\(['\"])(?P<of>\w+)"
        r"['\"]?",
        re.IGNORECASE,
    ),
}
_LOOKS_UP = re.compile(
    r"""(?:environ\[|(?:environ\.get|getenv|GetEnvironmentVariable)\()\\?['"](\w+)\\?['"][\])]"""
)
_ASSIGNS_IN_PYTHON = re.compile(r"""\s*(?:[\w.]*environ\[['"](\w+)['"]\]|(\w+))\s*=""")
_ARITHMETIC = re.compile(r"\(\(([^()]*)\)\)")
_DECLARES = ("export", "declare", "local", "readonly", "typeset")
_FILLS = ("read", "mapfile", "readarray", "getopts")
_PRINTS = ("echo", "printf", "cat", "write-host", "write-output")


class Scope(Enum):
    ENVIRONMENT = auto()  # with all of bash's and cmd's variables
    POWERSHELL = auto()
    PYTHON = auto()


class Mention(NamedTuple):
    name: str
    scope: Scope
    line: int
    sets: bool = False
    is_quoted: bool = False  # only another program would expand it, as in `bash -c '...'`


def mentions_in(lines: Sequence[Line], shell: Shell | None) -> list[Mention]:
    """The lines are Python if there is no shell. A read after the block's own set is left out."""
    found, own = [], set()
    for mention in _in_shell(lines, shell) if shell else _in_python(lines):
        name = mention.name.upper() if shell in (Shell.CMD, Shell.POWERSHELL) else mention.name
        if mention.sets or (name, mention.scope) not in own:
            found.append(mention)
        if mention.sets:
            own.add((name, mention.scope))
    return found


def _in_shell(lines: Sequence[Line], shell: Shell) -> Iterator[Mention]:
    script = parse_script(lines, shell)
    for command in script.commands:
        yield from _read_by(command, shell)
        yield from _set_by(command, shell)
    # The real shell gets these lines too, although the parser has found no command in them.
    last = max((command.end_line for command in script.commands), default=0)
    unread = [] if script.complete else [line for line in lines if line.number > last]
    for line in (*script.output, *unread):
        yield from _read_in(line.text, shell, line.number)


def _words_of(command: Command) -> list[Word]:
    values = (assignment.value for assignment in command.assignments)
    return [*values, *command.words, *(each.target for each in command.redirections)]


def _read_by(command: Command, shell: Shell) -> Iterator[Mention]:
    words, here = _words_of(command), "\n".join(line.text for line in command.here_text or ())
    parts = [part for word in words for part in word.parts]
    codes = [part.text for part in parts if isinstance(part, Substitution)]
    expanded = [part.name for part in parts if isinstance(part, Variable)] + codes
    expanded += [part.default or "" for part in parts if isinstance(part, Variable)]
    expanded_names = set(
        re.findall(r"\w+", " ".join([*expanded, here * command.expands_here_text]))
    )
    text = " ".join([*(word.raw for word in words), here])
    nested = "\n".join(code for code in codes if len(code) < len(text.strip())).splitlines()
    inner = _in_shell([Line(*each) for each in enumerate(nested, 1)], shell)
    set_inside = {each.name for each in inner if each.sets}
    only_prints = command.name.lower() in _PRINTS and not command.redirections
    for read in _read_in(text, shell, command.line):
        is_quoted = read.name not in expanded_names
        is_text = is_quoted and only_prints and command.terminator != "|"
        if not is_text and read.name not in set_inside:
            yield read._replace(is_quoted=is_quoted)


def _read_in(text: str, shell: Shell, line: int) -> Iterator[Mention]:
    for found in _READS[shell].finditer(text):
        is_own = shell is Shell.POWERSHELL and not found["env"]
        yield Mention(found["name"], Scope.POWERSHELL if is_own else Scope.ENVIRONMENT, line)
    sums = " ".join(_ARITHMETIC.findall(text)) if shell is Shell.BASH else ""
    for name in (*_LOOKS_UP.findall(text), *re.findall(r"\b[A-Za-z_]\w*\b(?! *=[^=])", sums)):
        yield Mention(name, Scope.ENVIRONMENT, line)


def _set_by(command: Command, shell: Shell) -> Iterator[Mention]:
    text = " ".join(word.raw for word in _words_of(command))
    names = _set_in_bash(command) if shell is Shell.BASH else []
    for name, value in command.assignments:
        if shell is Shell.POWERSHELL:  # the parser drops the `env:`
            before = value.source.text[: value.start].lower()
            is_of_environment = re.search(rf"env:{name.lower()}\}}?\s*=[\s(]*$", before)
            text += f" ${'env:' if is_of_environment else ''}{name} ="
        elif not command.words:  # `X=1 make` sets it for that command alone
            names.append(name)
    if re.search(r"\bactivate\b", text, re.IGNORECASE):
        names += ["VIRTUAL_ENV", "CONDA_PREFIX"]
    elif command.name in ("source", ".", "eval"):
        names.append(ANY)
    yield from (Mention(name, Scope.ENVIRONMENT, command.line, sets=True) for name in names)
    for found in (each for each in _SETS[shell].finditer(text) if each.lastgroup):
        is_own = shell is Shell.POWERSHELL and not (found["env"] or found["of"])
        scope = Scope.POWERSHELL if is_own else Scope.ENVIRONMENT
        yield Mention(found[found.lastgroup or "name"], scope, command.line, sets=True)


def _set_in_bash(command: Command) -> list[str]:
    arguments = [word.raw.strip("\"'") for word in command.words[1:]]
    if command.name in _DECLARES:
        names = [found[1] for text in arguments if (found := re.match(r"(\w+)\+?=", text))]
        return names + [ANY for text in arguments if text.startswith(("$(", "`"))]
    if command.name in ("for", "select"):
        return re.findall(r"\w+", " ".join(arguments))[:1]
    if command.name == "printf" and arguments[:1] == ["-v"]:
        return arguments[1:2]
    return list(filter(str.isidentifier, arguments)) if command.name in _FILLS else []


def _in_python(lines: Sequence[Line]) -> Iterator[Mention]:
    try:
        statements = ast.parse("\n".join(line.text for line in lines)).body
    except (SyntaxError, ValueError, RecursionError):
        # A block is often skipped for its placeholders, as in `path = <your folder>`.
        for number, text in lines:
            if found := _ASSIGNS_IN_PYTHON.match(text):
                scope = Scope.ENVIRONMENT if found[1] else Scope.PYTHON
                yield Mention(found[1] or found[2], scope, number, sets=True)
        return
    of_block = _bound_in(statements)
    for statement in statements:
        line, bound = lines[statement.lineno - 1].number, _bound_in([statement])
        nodes = list(ast.walk(statement))
        is_definition = isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
        own = of_block if is_definition else bound  # a function's body runs later
        if isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign):
            own = _bound_in(filter(None, [statement.value]))
        read = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}
        if isinstance(statement, ast.AugAssign):
            read |= _bound_in([statement.target])
        for name in sorted(read - own - set(dir(builtins))):
            yield Mention(name, Scope.PYTHON, line)
        placed = (node for node in nodes if isinstance(node, ast.expr))
        uses = (use for n in placed for use in _of_environment(n, lines[n.lineno - 1].number))
        yield from sorted(uses, key=lambda use: (use.line, use.sets))
        for name in [getattr(statement, "name", "")] if is_definition else bound:
            yield Mention(name, Scope.PYTHON, line, sets=True)


def _bound_in(trees: Iterable[ast.AST]) -> set[str]:
    names = set()
    for node in (node for tree in trees for node in ast.walk(tree)):
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                names.add(name)
            case ast.alias():
                names.add(node.asname or node.name.partition(".")[0])
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() | ast.ExceptHandler():
                names.add(node.name or "")
    return names


def _of_environment(node: ast.AST, line: int) -> Iterator[Mention]:
    def through(subject: ast.expr, *endings: str) -> bool:
        return ast.unparse(subject).endswith(endings)

    match node:
        case ast.Subscript(subject, ast.Constant(str(name))) if through(subject, "environ"):
            yield Mention(name, Scope.ENVIRONMENT, line, sets=isinstance(node.ctx, ast.Store))
        case ast.Call(called, [ast.Constant(str(name))], []) if through(
            called, "getenv", "environ.get"
        ):
            yield Mention(name, Scope.ENVIRONMENT, line)
        case ast.Call(called, [ast.Constant(str(name)), _]) if through(
            called, "putenv", "environ.setdefault"
        ):
            yield Mention(name, Scope.ENVIRONMENT, line, sets=True)
        case ast.Call(called) if through(called, "environ.update", "load_dotenv"):
            yield Mention(ANY, Scope.ENVIRONMENT, line, sets=True)
        case ast.Constant(str(text)):  # it may be a command for `os.system`
            yield from (each._replace(is_quoted=True) for each in _read_in(text, Shell.BASH, line))
