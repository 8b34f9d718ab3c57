"""Tells from a Python block's text whether it is a program, a part of one, or a printed value."""

import ast
import re
import textwrap
import warnings

_INVALID = (SyntaxError, ValueError, RecursionError, MemoryError)
_ELLIPSIS = re.compile(r"(?<!\S)(?:\.\.\.|\u2026)(?!\S)")


def statements_in(code: str) -> list[ast.stmt]:
    """Returns none if the text is not Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code).body
    except _INVALID:
        return []


def is_program(code: str) -> bool:
    """Printed values, such as `[1, 2]` or `total: 3`, are valid Python too."""
    statements = statements_in(code)
    does_something = any(not isinstance(each, ast.Expr | ast.AnnAssign) for each in statements)
    return does_something or re.search(r"(?m)^print\(", code) is not None


def is_literal(code: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.literal_eval(code)
    except (*_INVALID, TypeError):
        return False
    return True


def is_fragment(code: str) -> bool:
    """Whether the code is invalid because it is cut out of a body, or cut short by `...`."""
    dedented = textwrap.dedent(code) if code[:1].isspace() else code
    is_indented = dedented.lstrip("\n") != code.lstrip("\n")
    if not (is_indented or _ELLIPSIS.search(code)):
        return False
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(dedented, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    except _INVALID as error:
        line = getattr(error, "lineno", None) or 1
        return is_indented or any(map(_ELLIPSIS.search, code.split("\n")[max(line - 2, 0) : line]))
    return False


def names_lacking(code: str) -> set[str]:
    """Returns the names that the code uses, but neither defines nor imports."""
    from pyflakes.checker import Checker  # slow to import, and few pages need it
    from pyflakes.messages import UndefinedName

    try:
        messages = Checker(ast.Module(statements_in(code), [])).messages
    except RecursionError:
        return set()
    return {each.message_args[0] for each in messages if isinstance(each, UndefinedName)}


def stands_alone(code: str) -> bool:
    return bool(statements_in(code)) and not names_lacking(code)


def variables_in(code: str) -> set[str]:
    """Returns the names that the code assigns at its top level."""
    assignments = (each for each in statements_in(code) if isinstance(each, ast.Assign))
    return {name.id for each in assignments for name in each.targets if isinstance(name, ast.Name)}


def definitions_in(code: str) -> set[str]:
    """Returns the code's top-level variables, functions and classes."""
    kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    return variables_in(code) | {s.name for s in statements_in(code) if isinstance(s, kinds)}
