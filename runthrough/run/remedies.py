"""Names the directive that would settle a failed command, where its circumstances suggest one."""

import re

from runthrough.run.results import Failure
from runthrough.run.servers import ports
from runthrough.run.session import Session

_MISSING_PROGRAM = re.compile(r"([\w.+-]+): command not found$|The term '([\w.+-]+)' is not recog")
_PORT_IS_TAKEN = re.compile(r"already in use|is in use|EADDRINUSE|Only one usage", re.IGNORECASE)


def remedy_for(failure: Failure, session: Session) -> str:
    """Returns the judge's own suggestion if nothing better is known."""
    if failure.rule != "command-failed" or not failure.fix:
        return failure.fix
    if missing := _MISSING_PROGRAM.search(failure.message):
        return f"needs {missing[1] or missing[2]}"
    if _PORT_IS_TAKEN.search(failure.output) and session.background.holding_terminals():
        return "stop-servers"
    unanswered = ports.loopback_ports(failure.command) - session.servers.ports_asked
    if unanswered and session.background.running():
        return f"wait-for {min(unanswered)}"
    return failure.fix
