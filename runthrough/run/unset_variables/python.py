"""Finds the names and the environment variables that Python code reads and sets."""

import ast
import builtins
import re
from collections.abc import Iterable, Iterator, Sequence

from runthrough.pages.model import Line, Shell
from runthrough.run.unset_variables.mention import ANY, Mention, Scope
from runthrough.run.unset_variables.shells import reads_in_text

_ASSIGNS_IN_PYTHON = re.compile(r"""\s*(?:[\w.]*environ\[['"](\w+)['"]\]|(\w+))\s*=""")


def mentions_in_python(lines: Sequence[Line]) -> Iterator[Mention]:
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
            yield from (
                each._replace(is_quoted=True) for each in reads_in_text(text, Shell.BASH, line)
            )
