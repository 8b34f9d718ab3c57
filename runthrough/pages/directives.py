"""Directives are instructions to the tester, written as comments.

docs/reference/directives.md says what each one means.
"""

import re
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

from runthrough.pages.model import RUNNABLE_LANGUAGES, Directive, Line, Page
from runthrough.spelling import near_miss, suggestion

MAX_PORT = 65535


class Syntax(NamedTuple):
    usage: str
    argument: str = ""  # a regular expression for the whole argument
    needs_block: bool = True


_QUOTED = r"""(?:".*"|'.*')"""
_SOME_QUOTED = r"""(?:".+"|'.+')"""
_PATH = rf"""{_SOME_QUOTED}|[^\s"']+"""
_RULES_AND_REASON = r"[\w,-]+:?\s+\S.*"

DIRECTIVES = {
    syntax.usage.split()[0]: syntax
    for syntax in (
        Syntax("skip REASON", r".+"),
        Syntax("needs WHAT", r"\S+"),
        Syntax("timeout SECONDS", r"\d{1,6}(\.\d+)?"),
        Syntax("fails [EXIT_CODE]", r"\d{0,5}"),
        Syntax("http-error STATUS", r"[45]\d\d"),
        Syntax('input "TEXT"', _QUOTED),
        Syntax("wait-for TARGET", rf"https?://[^\s/]\S*|[0-9]{{1,9}}|{_SOME_QUOTED}"),
        Syntax("stop-servers"),
        Syntax("not-a-server"),
        Syntax("baseline", r".*"),
        Syntax("alternative [CHOICE]", r"[\w-]*"),
        Syntax("in-order"),
        Syntax("hidden"),
        Syntax("run-as LANGUAGE", r"\S+"),
        Syntax("copy FOLDER", _PATH),
        Syntax("file PATH", _PATH),
        Syntax("append PATH", _PATH),
        Syntax("patch PATH", _PATH),
        Syntax("output"),
        Syntax("varies NAME...", r".+"),
        Syntax("ignore RULE[,RULE] REASON", _RULES_AND_REASON, needs_block=False),
        Syntax("ignore-page RULE[,RULE] REASON", _RULES_AND_REASON, needs_block=False),
    )
}
# Each of these says what a block is, so a block can have only one.
KIND_DIRECTIVES = ("run-as", "file", "append", "patch", "output")
OUTPUT_DIRECTIVES = ("output", "varies")
_PATH_DIRECTIVES = ("copy", "file", "append", "patch")

_COMMENT = re.compile(
    r"[-\s]*((?:run )?[\w-]+?)(\s*[:=;.]\s*|\s+)([^\s:]*):?\s*(.*?)(?: -+)?", re.IGNORECASE
)
_HIDDEN = re.compile(r"\s*runthrough\s*:\s*hidden\s*", re.IGNORECASE)
_IN_TEXT = re.compile(r"(`+).*?\1|<!--(.*?)-->", re.DOTALL)


def read_directive(comment: str, line: Line, page: Page) -> Directive | None:
    """Returns the directive in a comment. A malformed one becomes a problem of the page."""
    match = _match_directive(comment)
    if match is None:
        return None
    name, argument = match[3].lower(), match[4]
    if match[1].lower() != "runthrough" or ":" not in match[2]:
        problem = f"a directive starts with `runthrough:`, not `{match[1]}{match[2].strip()}`"
    else:
        problem = _problem_with(name, argument)
    if problem:
        page.add_problem(line.span, problem)
        return None
    if name in _PATH_DIRECTIVES:
        argument = unquoted(argument)
    return Directive(name, argument, line.number, line.span)


def _problem_with(name: str, argument: str) -> str:
    if name not in DIRECTIVES:
        return f"unknown directive `{name}`; {suggestion(name, DIRECTIVES)}"
    if name == "hidden" and argument:
        return "nothing may follow `hidden` on its line: start its blocks on the next"
    if not re.fullmatch(DIRECTIVES[name].argument, argument):
        if name == "wait-for":
            return "`wait-for` takes a URL, a port, or a text in quotes"
        return f"write this directive as `runthrough: {DIRECTIVES[name].usage}`"
    if name == "wait-for" and argument.isdigit() and not 0 < int(argument) <= MAX_PORT:
        return f"`wait-for` takes a port from 1 to {MAX_PORT}, not {argument}"
    if name == "run-as" and argument.lower() not in RUNNABLE_LANGUAGES:
        return f"`{argument}` cannot be run; use bash, cmd, powershell, console or python"
    if name == "varies":
        return next(filter(None, map(_problem_with_pattern, varying_items(argument))), "")
    return ""


def varying_items(argument: str) -> list[str]:
    """Splits the argument of `varies` into names and `/patterns/`, which keep their slashes."""
    return re.findall(r"/.+?/(?=[\s,]|$)|[^\s,]+", argument)


def _problem_with_pattern(item: str) -> str:
    if not item.startswith("/"):
        return ""
    if len(item) < 3 or not item.endswith("/"):
        return f"write a pattern between two slashes, as in `/[0-9]+/`, not `{item}`"
    try:
        re.compile(item[1:-1])
    except (re.error, OverflowError, RecursionError) as error:
        return f"`{item}` is not a regular expression: {error}"
    return ""


def unquoted(argument: str) -> str:
    """Removes the outer quotes. Nothing between them is an escape."""
    return argument[1:-1] if re.fullmatch(_QUOTED, argument) else argument


def opens_hidden_blocks(comment: str) -> bool:
    return _HIDDEN.fullmatch(comment.strip().partition("\n")[0]) is not None


def find_stray_directives(page: Page) -> None:
    """A directive that shares its line with text would be missed, so it is a problem."""
    texts = [(prose.text, prose.line) for prose in page.prose]
    for text, first in texts + [(section.title, section.line) for section in page.sections]:
        for found in _IN_TEXT.finditer(text) if "<!--" in text else ():
            if found[2] and _match_directive(found[2]):
                span = page.span_of_line(first + text.count("\n", 0, found.start()))
                page.add_problem(span, "a directive must start its line")


@lru_cache(maxsize=1024)
def resembles_our_name(word: str) -> bool:
    word = word.lower().replace("-", "")
    return word.startswith("runthr") or SequenceMatcher(None, word, "runthrough").ratio() > 0.8


def _match_directive(comment: str) -> re.Match[str] | None:
    """A comment without the colon is a remark, unless a directive's name follows ours."""
    match = _COMMENT.fullmatch(" ".join(row.strip() for row in comment[:2000].strip().split("\n")))
    if match is None or not resembles_our_name(match[1]):
        return None
    return match if ":" in match[2] or near_miss(match[3], DIRECTIVES) else None
