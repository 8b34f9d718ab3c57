"""`runthrough doctor`"""

import argparse

from runthrough.pages import ROUTE_SHELLS, Route
from runthrough.running.availability import why_cannot_run, why_missing
from runthrough.standins import sandbox


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It changes nothing, and exits 0 whatever it finds."


def execute(args: argparse.Namespace) -> int:
    for name, shell in ROUTE_SHELLS.items():
        reason = why_cannot_run(Route(name, shell, ()))
        print(f"{name:<12}" + (f"cannot run: {reason}" if reason else "can run"))
    no_sandbox = sandbox.why_unavailable()
    print(
        "stand-ins   " + (f"cannot run: {no_sandbox}" if no_sandbox else "can run, in bubblewrap")
    )
    print("Blocks marked `needs gpu` " + ("are skipped." if why_missing("gpu") else "are run."))
    return 0
