"""The runner in the sandbox: its order comes on stdin, and events go to stdout."""

import json
import os
import pickle
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from runthrough.running.options import Progress
from runthrough.running.records import to_record
from runthrough.running.results import BlockResult, RouteResult
from runthrough.running.route import run_route
from runthrough.standins.backend import StandInBackend


class _Messenger(Progress):
    def block_started(self, block: BlockResult) -> None:
        _send("started", asdict(block))

    def block_running(self, latest_output: str) -> None:
        _send("running", latest_output)

    def block_finished(self, block: BlockResult) -> None:
        _send("finished", asdict(block))

    def hold(self, folder: Path, ports: list[int]) -> None:
        _send("kept", str(folder))

    def route_finished(self, route: RouteResult) -> None:
        route.is_sandboxed = True
        _send("result", to_record(route))


def _send(event: str, detail: object) -> None:
    print(json.dumps([event, detail]), flush=True)


def main() -> None:
    page, route, options, folder = pickle.load(sys.stdin.buffer)
    with suppress(OSError):  # both may be among the read-only folders already
        folder.mkdir(parents=True, exist_ok=True)
        (folder / page.path.parent).mkdir(parents=True, exist_ok=True)  # a `copy` starts here
        os.chdir(folder)
    run_route(page, route, options, _Messenger(), StandInBackend(route, options.catalog))
