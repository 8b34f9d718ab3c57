"""Finds a shell's own complaint in what a command printed.

No probe sees into a script, a sourced file or `bash -c`, and some errors have the same status as
a condition that does not hold. A reader sees them all on the screen.
"""

import re

_PLACE = r"^(?P<script>[^:\n]+): (?:eval: |-c: )?(?:line )?\d+: "
_MISSING_PROGRAM = re.compile(_PLACE + r"(?P<name>[^:\n]+): (?:command )?not found$", re.MULTILINE)
_BAD_SYNTAX = re.compile(
    _PLACE + r".*(?:[Ss]yntax error|[Bb]ad substitution|division by 0|ambiguous redirect"
    r"|(?:operator|expression) expected|unexpected operator|\[: (?:missing|too many)).*",
    re.MULTILINE,
)


def complaint_in(stderr: str, page_path: str, page_text: str) -> str:
    """A missing program counts only if the page names it, since a build may probe for others.

    In the page's own commands, the probes know better whether a program is expected to be missing.
    """
    for found in _MISSING_PROGRAM.finditer(stderr):
        is_named = re.search(rf"(?<![\w-]){re.escape(found['name'])}(?![\w-])", page_text)
        if is_named and found["script"] != page_path:
            return found[0]
    bad_syntax = _BAD_SYNTAX.search(stderr)
    return bad_syntax[0] if bad_syntax else ""
