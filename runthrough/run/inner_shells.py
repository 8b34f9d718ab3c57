"""Commands that leave the reader at a prompt inside a container.

The runner cannot type there, and what the reader would type must never run on the host instead.
"""

import re

from runthrough.run.results import CannotRun
from runthrough.syntax.guessing import UNIX_SHELLS

_INTERACTIVE = r"\s(?:-[at]*i[at]*|--interactive|--stdin)(?=\s)"
_SHELL = rf"(?:\S*/)?(?:{'|'.join(UNIX_SHELLS)})(?:\s+(?:-l|-i|--login))*"
_OPENS_SHELL = re.compile(
    rf"(?:^|[;&\n])[^|<;&\n]*(?:\s(?:run|exec)(?=\s)(?![^;&\n]*\s(?:-d|--detach)\s)"
    rf"[^|<;&\n]*{_INTERACTIVE}[^|<;&\n]*(?:\s{_SHELL}|--entrypoint[ =]{_SHELL}(?:\s+-\S+)*\s+\S+)"
    rf"|\scompose\s(?![^;&\n]*\s-[dT]\s)[^|<;&\n]*\b(?:run|exec)\s[^|<;&\n]*\s{_SHELL}"
    r"|\b(?:docker|podman)(?: container)? (?:attach|start -a?ia?)\s[^|<;&\n]*)[ \t]*(?:#.*)?$",
    re.MULTILINE,
)
_OPAQUE = re.compile(r"""\$\([^()]*\)|"[^"\n]*[\s;&|<][^"\n]*"|'[^'\n]*[\s;&|<][^'\n]*'""")


def opens_shell(text: str) -> bool:
    words = _OPAQUE.sub("_", re.sub(r"[\\^`]\n", " ", text))
    return _OPENS_SHELL.search(re.sub("[\"']", "", words)) is not None


def cannot_type(line: int) -> CannotRun:
    return CannotRun(
        f"line {line} opens a shell in a container, where the runner cannot type; "
        "give each command to the container with `exec NAME COMMAND`, or skip those blocks"
    )
