"""A Python program has a syntax error, or a client uses a name that no block so far defines.

A block may be only an excerpt. So a syntax error is reported only in a block that starts with an
import, and has no `...`, prompt or placeholder. An undefined name is reported only in a client for
a server on the reader's own machine, which shows its imports and defines no function.

Example:
      ```python
    - import openai
    + from openai import OpenAI
      client = OpenAI(base_url="http://localhost:8000/v1", api_key="unused")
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
from runthrough.programs.messages import code

_STARTS_PROGRAM = re.compile(r"(?>(?:\s*\n|#.*\n)*)(?:from [\w.]+ )?import ")
_EXCERPT = re.compile(
    r"^ *(?:>>>|(?:!|%%?)\w)|\.\.\.|\u2026|\?\?|<[A-Za-z][\w -]*>|\{\{|\{%|= *$", re.MULTILINE
)
# Newer versions of Python allow more in f-strings, and have type parameters.
_MAY_BE_NEWER = re.compile(r"""\bf["']|^\s*(?:type \w+|(?:def|class) \w+\[)""")
_ASKS_LOCALLY = re.compile(r"//(?:localhost|127\.0\.0\.1|0\.0\.0\.0)")
_SHOWS_IMPORTS = re.compile(r"^(?:from [\w.]+ )?import ", re.MULTILINE)
_DEFINES = re.compile(r"^(?:class|def|async def) ", re.MULTILINE)


@page_rule(WARNING)
def python_error(analysis: PageAnalysis) -> Iterator[Fault]:
    earlier = ""  # The blocks of a page are taken to be one session.
    for block in analysis.page.blocks:
        if not block.is_python:
            continue
        text = block.text
        if not (block.directive("fails") or _EXCERPT.search(text) or swallows_text(block)):
            is_client = _ASKS_LOCALLY.search(text) is not None
            if is_client or _STARTS_PROGRAM.match(text):
                yield from _judge(block, earlier, is_client)
        if not analysis.page.separates_python:
            earlier += block.text


def _judge(block: Block, earlier: str, is_client: bool) -> Iterator[Fault]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(block.text)
    except IndentationError:
        return  # An excerpt leaves out a body, or shows one alone.
    except SyntaxError as error:
        line = block.lines[min(error.lineno or 1, len(block.lines)) - 1]
        if _STARTS_PROGRAM.match(block.text) and not _MAY_BE_NEWER.search(line.text):
            cause = re.sub(r" [(o][^(]*line \d+\)?", "", error.msg)
            yield Fault(line.stripped(), f"this is not valid Python: {cause}")
        return
    except (ValueError, RecursionError, MemoryError):
        return
    # A block that shows no import, or that defines functions, may be an excerpt of a module.
    is_whole = _SHOWS_IMPORTS.search(block.text) and not _DEFINES.search(block.text)
    if is_client and is_whole and "import *" not in earlier:
        yield from _undefined_names(block, tree, earlier)


def _undefined_names(block: Block, tree: ast.Module, earlier: str) -> Iterator[Fault]:
    from pyflakes import checker, messages  # It is slow to import.

    try:
        found = checker.Checker(tree, builtins=set(re.findall(r"\w+", earlier))).messages
    except RecursionError:
        return
    for each in found:
        if isinstance(each, messages.UndefinedName):
            (name,) = each.message_args
            # A name in capitals, such as `API_KEY`, is for the reader to fill in.
            if not name.isupper():
                span = block.lines[each.lineno - 1].span_of(name)
                message = f"{code(name)} is neither defined nor imported by this point"
                yield Fault(span, message, cause=name)
