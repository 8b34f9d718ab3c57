"""The `specserve` command."""

import argparse
import io
import logging
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version

from specserve.commands import bench, export, serve, sweep, trace, train, tune
from specserve.errors import SpecserveError

COMMANDS = {
    "export": export,
    "serve": serve,
    "trace": trace,
    "bench": bench,
    "sweep": sweep,
    "tune": tune,
    "train": train,
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="specserve",
        description="A model server with lossless speculative decoding.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=version("specserve"))
    subcommands = parser.add_subparsers(dest="command", required=True)
    for name, command in COMMANDS.items():
        command.configure(
            subcommands.add_parser(
                name,
                help=command.__doc__,
                description=command.__doc__,
                epilog=f"example:\n  specserve {name} {command.EXAMPLE}",
                formatter_class=argparse.RawDescriptionHelpFormatter,
                allow_abbrev=False,
            )
        )
    return parser


def _write_utf8() -> None:
    """On Windows a pipe or a file would get the system's code page, which lacks most characters."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def main(argv: Sequence[str] | None = None) -> int:
    _write_utf8()
    args = build_parser().parse_args(argv)
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("specserve").setLevel(logging.INFO)
    # Idle threads would spin, on cores that others need. torch and numpy read these on import.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    try:
        COMMANDS[args.command].execute(args)
    except (SpecserveError, OSError) as error:
        return _fail(str(error))
    except ModuleNotFoundError as error:
        return _fail(f"{error.name} is missing; install specserve again, with its dependencies")
    except KeyboardInterrupt:
        return 130
    return 0


def _fail(message: str) -> int:
    print("specserve: error:", *message.split(), file=sys.stderr)
    return 1
