"""A Python program has a syntax error.

A block may be only an excerpt. So the error is reported only in a block that starts with an import,
and has no `...`, prompt or placeholder.

Example:
      ```python
      from openai import OpenAI
    - client = OpenAI(base_url="http://localhost:8000/v1" api_key="unused")
    + client = OpenAI(base_url="http://localhost:8000/v1", api_key="unused")
      ```
"""

import ast
import re
import warnings
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.page.broken_fence import swallows_text
from runthrough.check.rules.registry import WARNING, Fault, page_rule
from runthrough.pages.model import Block

_STARTS_PROGRAM = re.compile(r"(?>(?:\s*\n|#.*\n)*)(?:from [\w.]+ )?import ")
_EXCERPT = re.compile(
    r"^ *(?:>>>|(?:!|%%?)\w)|\.\.\.|\u2026|\?\?|<[A-Za-z][\w -]*>|\{\{|\{%|= *$", re.MULTILINE
)
# Newer versions of Python allow more in f-strings, and have type parameters.
_MAY_BE_NEWER = re.compile(r"""\bf["']|^\s*(?:type \w+|(?:def|class) \w+\[)""")


@page_rule(WARNING)
def python_error(analysis: PageAnalysis) -> Iterator[Fault]:
    for block in analysis.page.blocks:
        if not (block.is_python and _STARTS_PROGRAM.match(block.text)):
            continue
        if not (block.directive("fails") or _EXCERPT.search(block.text) or swallows_text(block)):
            yield from _syntax_error(block)


def _syntax_error(block: Block) -> Iterator[Fault]:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(block.text)
    except IndentationError:
        return  # An excerpt leaves out a body, or shows one alone.
    except SyntaxError as error:
        line = block.lines[min(error.lineno or 1, len(block.lines)) - 1]
        if not _MAY_BE_NEWER.search(line.text):
            cause = re.sub(r" [(o][^(]*line \d+\)?", "", error.msg)
            yield Fault(line.stripped(), f"this is not valid Python: {cause}")
    except (ValueError, RecursionError, MemoryError):
        return
