"""Checks a page that a test spells out."""

from textwrap import dedent

from runthrough.check.checking import check_page
from runthrough.pages import parse_page


def findings_of(text):
    return check_page(parse_page(dedent(text).lstrip("\n"))).findings


def found(text):
    """Each finding as `line rule`, with `?` after a warning."""
    marks = {"error": "", "warning": "?"}
    return [f"{f.line} {f.rule}{marks[f.severity]}" for f in findings_of(text)]


def block(script, language="bash"):
    return f"```{language}\n{dedent(script).strip()}\n```\n"
