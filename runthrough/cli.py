"""This is the `runthrough` command. Each subcommand is a module of `runthrough.commands`."""

import argparse
import atexit
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence

from runthrough.errors import UsageError

COMMANDS = {
    "check": "find a page's mistakes without running it",
    "run": "run a page's commands, as written, on each route",
    "mutate": "plant faults in a page, and report those that go unnoticed",
    "server": "show findings in an editor, as a language server on standard input and output",
    "merge": "join the JSON reports of several runs",
    "describe": "write a program's description from its help text or its source",
    "doctor": "say which routes can run here, and how to get the others",
}

EXAMPLES = """examples:
  runthrough check docs/
  runthrough check README.md --format github
  runthrough run demos/mtp/README.md --route linux
  runthrough doctor

`runthrough COMMAND --help` has each command's options. NO_COLOR turns colours off.
"""


def build_parser(command: str | None = None) -> argparse.ArgumentParser:
    """Only `command` gets its options, since importing the other modules would slow start-up."""
    parser = argparse.ArgumentParser(
        prog="runthrough",
        description="Checks and runs the commands in walkthroughs.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="store_true", help="print the version and exit")
    subparsers = parser.add_subparsers(dest="subcommand", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        if name == command:
            module = importlib.import_module(f"runthrough.commands.{name}")
            module.configure(subparser)
            subparser.set_defaults(execute=module.execute)
    return parser


def _write_utf8() -> None:
    """On Windows a pipe or a file would get the system's code page, which lacks most characters."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def _collect_garbage_seldom() -> None:
    """A check makes many small objects. The last collection alone would take a tenth of it."""
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)


def main(argv: Sequence[str] | None = None) -> int:
    _collect_garbage_seldom()
    _write_utf8()
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser = build_parser(arguments[0] if arguments else None)
    args = parser.parse_args(arguments)
    if args.version:
        from importlib.metadata import version

        print(f"runthrough {version('runthrough')}")
        return 0
    if args.subcommand is None:
        parser.error("name a command")
    try:
        return int(args.execute(args))
    except UsageError as error:
        print(f"runthrough: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has left. This keeps the flush at exit from failing too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
