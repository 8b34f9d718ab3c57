"""Names the directive that would settle a failed command, where its circumstances suggest one."""

from runthrough.run.complaints import missing_programs
from runthrough.run.results import Failure
from runthrough.run.servers import ports
from runthrough.run.session import Session


def remedy_for(failure: Failure, session: Session) -> str:
    """Returns the judge's own suggestion if nothing better is known."""
    if failure.rule != "command-failed" or not failure.fix:
        return failure.fix
    if missing := missing_programs(failure.output):
        return f"needs {missing[-1]['name']}"
    if ports.IS_TAKEN.search(failure.output) and session.background.holding_terminals():
        return "stop-servers"
    unanswered = ports.loopback_ports(failure.command) - session.servers.ports_asked
    if unanswered and session.background.running():
        return f"wait-for {min(unanswered)}"
    return failure.fix
