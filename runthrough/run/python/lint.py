"""Linting a Python file that a page saves, and may never run. Style is not mentioned."""

import ast
import warnings

from pyflakes.checker import Checker
from pyflakes.messages import UndefinedLocal, UndefinedName

from runthrough.pages.model import Line


def undefined_names(source: str, first_line: int) -> list[Line]:
    """Returns a message for each. Raises SyntaxError if Python would refuse the whole file."""
    source = "\n" * (first_line - 1) + source
    with warnings.catch_warnings(action="ignore"):
        compile(source, "", "exec", dont_inherit=True)
        messages = Checker(ast.parse(source)).messages
    return [
        Line(each.lineno, each.message % each.message_args)
        for each in messages
        if isinstance(each, UndefinedName | UndefinedLocal)
    ]
