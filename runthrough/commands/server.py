"""`runthrough server` starts the language server."""

import argparse


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--stdio", action="store_true", help="changes nothing; some editors always pass it"
    )


def execute(args: argparse.Namespace) -> int:
    from runthrough.editor.server import serve  # It is slow to import.

    serve()
    return 0
