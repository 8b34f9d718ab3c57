"""The `wait-for` directive waits for a URL, a port, or a text in a server's log."""

import math
from contextlib import suppress

import requests

from runthrough.plan.steps import Wait
from runthrough.run import background
from runthrough.run.polling import ticks
from runthrough.run.results import Failure
from runthrough.run.servers import ports
from runthrough.run.session import Session


def wait_for(wait: Wait, session: Session, timeout: float) -> None:
    what = wait.url or (f"port {wait.port}" if wait.port else f'"{wait.text}" in a log')
    local_ports = {wait.port} if wait.port else ports.loopback_ports(wait.url)
    is_remote = bool(wait.url and not local_ports)
    last_running, count = 0.0, math.inf
    for elapsed in ticks(timeout, longest_pause=1.0 if is_remote else 0.2):
        session.background.check()
        for port in local_ports & session.foreign_ports():
            raise ports.port_in_use(port, wait.line)
        if _has_happened(wait, session):
            session.servers.note_asked(f"localhost:{port}" for port in local_ports)
            return
        count, earlier_count = len(session.background.running()), count
        if count < earlier_count:
            session.background.collect()
        if is_remote or count or session.servers.running():
            last_running = elapsed
        elif elapsed - last_running > background.GRACE_SECONDS:
            raise Failure(
                "wait-for", wait.line, f"the page waits for {what}, but nothing is running"
            )
    raise Failure("wait-for", wait.line, f"the page waited {timeout:g} s for {what} in vain")


def _has_happened(wait: Wait, session: Session) -> bool:
    if wait.port:
        return ports.accepts_connections(wait.port)
    if wait.text:
        return any(wait.text in log for log in session.background.live_logs())
    with requests.Session() as client, suppress(requests.RequestException):
        client.trust_env = not ports.loopback_ports(wait.url)  # A proxy cannot reach loopback.
        with client.get(wait.url, timeout=ports.PROBE_SECONDS, stream=True) as response:
            return 200 <= response.status_code < 300
    return False
