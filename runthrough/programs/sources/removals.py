"""The flags that a program has lost, with the successors that its earlier source names."""

import ast
import re
from collections.abc import Iterator, Sequence

from runthrough.programs.program import Program

_FLAG = re.compile(r"(?<![\w-])--[a-z][\w-]*")
_RETIRES = re.compile(r"deprecat|be removed|no longer|in favou?r of|replaced by", re.IGNORECASE)
_RECOMMENDS = re.compile(
    r"(?:\buse|in favou?r of|replaced by|renamed to|\bset)\s+\W{0,3}([\w-]+)", re.I
)


def removed_flags(now: Program, earlier: Program, notes: Sequence[str]) -> dict[str, str]:
    """Maps each removed flag to the present one that a note recommends, or else to ""."""
    present = {*now.flags, *now.aliases}
    removed = {flag: "" for flag in earlier.flags if flag not in present}
    for note in filter(_RETIRES.search, notes):
        named = ("--" + name.lstrip("-").replace("_", "-") for name in _RECOMMENDS.findall(note))
        if successor := next((flag for flag in named if flag in present), None):
            removed |= {flag: successor for flag in _FLAG.findall(note) if flag in removed}
    return removed


def notes_in(text: str, is_python: bool) -> Iterator[str]:
    """Yields each help string after its flag or field. From other text, it yields each option."""
    if not is_python:
        yield from re.split(r"\n(?=\s*-)|\n\s*\n", text)
        return
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Call):
            given = [*node.args, *(keyword.value for keyword in node.keywords)]
            yield " ".join(str(each.value) for each in given if isinstance(each, ast.Constant))
        elif isinstance(node, ast.ClassDef):
            for field, doc in zip(node.body, node.body[1:], strict=False):
                if isinstance(field, ast.AnnAssign) and isinstance(doc, ast.Expr):
                    name = ast.unparse(field.target).replace("_", "-")
                    yield f"--{name} {getattr(doc.value, 'value', '')}"
