"""Tutorials often start their server again, and trust the reader to press Ctrl-C first."""

from runthrough.run.jobs import Job
from runthrough.run.servers import ports
from runthrough.run.servers.running import Servers


def replaced_server(failed: Job, servers: Servers, last_save: float) -> Job | None:
    """Returns the foreground server whose port the command wanted, if the page is done with it.

    A model server is never taken to be replaced, since a page may well need two of them.
    """
    if not ports.IS_TAKEN.search(said := failed.output.text(4000)):
        return None
    named = ports.ports_named(failed.command.text + said) & servers.ports_used
    for server in reversed(servers.running()):
        job = server.job
        if job and job.holds_terminal and not server.program and named <= {server.port}:
            has_had_its_use = server.port in servers.ports_asked or job.started < last_save
            return job if has_had_its_use or _is_variant(failed, job) else None
    return None


def _is_variant(job: Job, other: Job) -> bool:
    """Tells whether the two start the same program with different arguments."""
    words, other_words = job.command.text.split(), other.command.text.split()
    length = 2 if words[0].startswith("python") else 1
    return words != other_words and words[:length] == other_words[:length]
