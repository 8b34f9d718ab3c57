"""`runthrough doctor` says which routes can run here, and how to get the others."""

import argparse

from runthrough.plan.labels import ROUTE_SHELLS
from runthrough.plan.routes import Route
from runthrough.run.availability import why_cannot_run, why_missing
from runthrough.run.sandbox.start import why_unavailable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It changes nothing, and exits 0 whatever it finds."


def execute(args: argparse.Namespace) -> int:
    for name, shell in ROUTE_SHELLS.items():
        reason = why_cannot_run(Route(name, shell, ()))
        print(f"{name:<12}" + (f"cannot run: {reason}" if reason else "can run"))
    no_sandbox = why_unavailable()
    print("sandbox     " + (f"none, so pass --on-host: {no_sandbox}" if no_sandbox else "works"))
    print("Blocks marked `needs gpu` " + ("are skipped." if why_missing("gpu") else "are run."))
    return 0
