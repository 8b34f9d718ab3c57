"""The flags in a program's `--help` text, or in its usage line."""

import re

from runthrough.programs.program import Program, Takes
from runthrough.programs.sources.flags import add_flag

_FLAG = re.compile(r"(?<![\w-])--?[A-Za-z][\w.-]*")
_USAGE = re.compile(r"^\s*usage:\s*(\S.*(?:\n[ \t]+[\[(-].*)*)", re.IGNORECASE | re.MULTILINE)
_IN_USAGE = re.compile(rf"({_FLAG.pattern})(?:[ =](\[?(?:[A-Z<{{][^\s\]]*)))?")
# An option's line has its names and value, and after a wide gap, what it is for.
_OPTION = re.compile(r"[ \t]{0,8}(-{1,2}[A-Za-z](?:,\s+|\S| (?! ))*)")
_VALUE = re.compile(
    r"[A-Z<{\[].*|(?:string|u?int|float|duration|list|arg|value|bytes)\w*(?: \(.*)?"
)


def read_help(text: str) -> Program:
    program = Program()
    for line in text.splitlines():
        if found := _OPTION.match(line):
            _read_option(program, found[1])
    for usage in _USAGE.findall(text):
        for flag, value in _IN_USAGE.findall(usage):
            if flag not in program.flags and flag not in program.aliases:
                add_flag(program, [flag], _takes(value))
    return program


def _read_option(program: Program, head: str) -> None:
    names = _FLAG.findall(re.sub(r"\{[^{}]*\}|<[^<>]*>|\([^()]*\)", "", head))
    value = head.rpartition(names[-1])[2].strip(" =")
    listed = re.fullmatch(r"\{([\w.,-]+)\}", value)
    takes = _takes(value if _VALUE.fullmatch(value) else "")
    add_flag(program, names, takes, listed[1].split(",") if listed else ())


def _takes(value: str) -> Takes:
    if value.startswith("["):
        return Takes.OPTIONAL
    if "..." in value and "," not in value:
        return Takes.LIST
    return Takes.TEXT if value else Takes.NOTHING
