"""Finds a shell's own complaint in what a command printed.

No probe sees into a script, a sourced file or `bash -c`, and some errors have the same status as
a condition that does not hold. A reader sees them all on the screen.
"""

import re

from runthrough.run.jobs import Job

_PLACE = r"^(?P<script>[^:\n]+): (?:eval: |-c: )?(?:line )?\d+: "
# These are the words of bash and dash, of cmd, of Wine's cmd, and of PowerShell.
_MISSING_PROGRAM = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        _PLACE + r"(?P<name>[^:\n]+): (?:command )?not found$",
        r"^'(?P<name>\S+)' is not recognized as an internal or external command.*",
        r"^Can't recognize '(?P<name>[^\s']+).*' as an internal or external command.*",
        r"^The term '(?P<name>\S+)' is not recognized as .*",
    )
]
_BAD_SYNTAX = re.compile(
    _PLACE + r".*(?:[Ss]yntax error|[Bb]ad substitution|division by 0|ambiguous redirect"
    r"|(?:operator|expression) expected|unexpected operator|\[: (?:missing|too many)).*"
    r"|^Divide by zero error\.$",
    re.MULTILINE,
)
_HAS_FALLBACK = re.compile(r"\|\||\$\?")


def complaint_in(stderr: str, job: Job, page_text: str) -> str:
    """A missing program counts only if the page names it, since a build may look for others."""
    for found in () if _HAS_FALLBACK.search(job.command.text) else missing_programs(stderr):
        is_named = re.search(rf"(?<![\w-]){re.escape(found['name'])}(?![\w-])", page_text)
        is_probed = found.groupdict().get("script") == job.page  # Those know a loop over programs.
        if is_named and not is_probed:
            return found[0]
    bad_syntax = _BAD_SYNTAX.search(stderr)
    return bad_syntax[0] if bad_syntax else ""


def missing_programs(output: str) -> list[re.Match[str]]:
    """Returns each line that says so, with the program's `name` as a group."""
    return [found for pattern in _MISSING_PROGRAM for found in pattern.finditer(output)]
