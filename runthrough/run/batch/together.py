"""`--jobs`: running several routes at a time, each in a process of its own."""

import multiprocessing
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from multiprocessing.connection import Connection, wait

from runthrough.errors import UsageError
from runthrough.pages import Page
from runthrough.run.batch.network import own_network
from runthrough.run.batch.selection import Chosen
from runthrough.run.options import Options, Progress
from runthrough.run.records import from_record, to_record
from runthrough.run.results import Failure, NeedsMachineNetwork, RouteResult, Status
from runthrough.run.route import run_route
from runthrough.run.servers.ports import loopback_ports
from runthrough.run.stopping import cleaning_up

HEARTBEAT_SECONDS = 30


def run_routes(
    chosen: Sequence[Chosen], options_for: Callable[[Page], Options], progress: Progress, jobs: int
) -> list[RouteResult]:
    """Returns the results in the routes' order."""
    if min(jobs, len(chosen)) > 1:
        return _run_together(chosen, options_for, progress, jobs)
    return [run_route(page, route, options_for(page), progress) for page, route in chosen]


def _run_together(
    chosen: Sequence[Chosen], options_for: Callable[[Page], Options], progress: Progress, jobs: int
) -> list[RouteResult]:
    """Each route is shown whole, as soon as it has ended."""
    waiting = {n: _with_network(each, options_for(each.page)) for n, each in enumerate(chosen)}
    running: dict[int, _Worker] = {}
    results: dict[int, RouteResult] = {}
    obstacles: set[str] = set()
    with cleaning_up() as stack:
        stack.callback(_stop_workers)
        while waiting or running:
            while waiting and len(running) < jobs:
                number = min(waiting, key=lambda n: (_clash(chosen[n], waiting[n], running), n))
                running[number] = _Worker(chosen[number], waiting.pop(number))
            if not (ready := wait([each.pipe for each in running.values()], HEARTBEAT_SECONDS)):
                progress.routes_running([chosen[number].title for number in running])
            for number in [n for n, worker in running.items() if worker.pipe in ready]:
                worker = running.pop(number)
                try:
                    results[number] = worker.result()
                    progress.route_ran_unseen(results[number])
                except NeedsMachineNetwork as need:
                    waiting[number] = replace(worker.options, has_own_network=False)
                    for obstacle in set(need.args) - obstacles:
                        obstacles.add(obstacle)
                        note = f"routes that name the same port take turns: {obstacle}"
                        print(f"runthrough: {note}", file=sys.stderr)
    return [results[number] for number in sorted(results)]


class _Worker:
    """A process runs only one route, since it cannot leave its network again."""

    def __init__(self, chosen: Chosen, options: Options) -> None:
        self.chosen, self.options = chosen, options
        context = multiprocessing.get_context("spawn")
        self.pipe, far_end = context.Pipe(duplex=False)
        with far_end:
            context.Process(target=_work, args=(chosen, options, far_end)).start()

    def result(self) -> RouteResult:
        with self.pipe:
            try:
                answer = self.pipe.recv()
            except EOFError:
                return _lost(self.chosen)
        if isinstance(answer, Exception):
            raise answer
        return from_record(answer)


def _lost(chosen: Chosen) -> RouteResult:
    page, route = chosen
    result = RouteResult(page.path.as_posix(), route.name, [], alternatives=route.alternatives)
    cause = "the process that ran this route ended with no result; if memory ran out, lower --jobs"
    result.status, result.failures = Status.FAILED, [Failure("command-failed", 1, cause)]
    return result


def _clash(chosen: Chosen, options: Options, running: dict[int, _Worker]) -> tuple[bool, bool]:
    """Returns whether the route may have to wait for a port, and whether it may repeat downloads
    that another route of its page has not yet left in the cache."""
    networks = (options.has_own_network or w.options.has_own_network for w in running.values())
    return not all(networks), any(w.chosen.page is chosen.page for w in running.values())


def _with_network(chosen: Chosen, options: Options) -> Options:
    """A route stays on the machine's network if it is known to need something there."""
    settings = " ".join([*os.environ.values(), *options.values.variables.values()])
    needs_loopback = options.shared_ports or loopback_ports(settings) or chosen.route.needs_docker
    # In a namespace `sudo` cannot work, and a page on the host may use it.
    return replace(options, has_own_network=not (needs_loopback or options.on_host))


def _work(chosen: Chosen, options: Options, pipe: Connection) -> None:
    """It answers last of all, since the run may end as soon as it has."""
    with suppress(KeyboardInterrupt):
        try:
            with own_network() if options.has_own_network else nullcontext():
                result = run_route(*chosen, options)
            pipe.send(to_record(result))
        except (NeedsMachineNetwork, UsageError) as error:
            pipe.send(error)


def _stop_workers() -> None:
    """A worker clears its route away when it is asked to end."""
    workers = multiprocessing.active_children()
    for worker in workers:
        worker.terminate()
    for worker in workers:
        worker.join()
