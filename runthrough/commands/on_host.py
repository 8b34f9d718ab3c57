"""`run` and `mutate` share the option `--on-host`."""

import argparse

from runthrough.run.options import on_host_by_default


def add_on_host_option(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--on-host",
        action="store_true",
        default=on_host_by_default(),
        help="run without the sandbox, so that a page can change whatever you can",
    )
