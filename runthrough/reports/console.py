"""All colours and tables go through rich, which is set up here to treat users' text as text."""

import io
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.table import Table
from rich.text import Text

from runthrough.reports.text import printable

_WIDTH_OF_A_LOG = 120


def new_console(stderr: bool = False) -> Console:
    """Returns a console that leaves long lines for the terminal to wrap, so they can be copied."""
    console = Console(
        stderr=stderr,
        color_system=None if os.environ.get("NO_COLOR") else "auto",  # rich would keep bold text.
        highlight=False,
        markup=False,
        emoji=False,
        soft_wrap=True,
    )
    if isinstance(console.file, io.TextIOWrapper):  # A pipe on Windows lacks most characters.
        console.file.reconfigure(errors="backslashreplace")
    if not console.is_terminal:
        console.width = _WIDTH_OF_A_LOG
    return console


def styled(line: str, style: str = "") -> Text:
    return Text(printable(line), style)


@contextmanager
def progress_bar(console: Console, title: str, total: int | None) -> Iterator[Callable[[], None]]:
    """Yields a function that advances the bar by one. The bar is shown only on a terminal."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress

    columns = (title, BarColumn(), MofNCompleteColumn())
    is_hidden = not console.is_interactive
    with Progress(*columns, console=console, transient=True, disable=is_hidden) as progress:
        task = progress.add_task(title, total=total)
        yield lambda: progress.advance(task)


def table(rows: Sequence[dict[str, str | Text]]) -> Table:
    """Each row maps the headings to its cells. A column whose cells are all empty is left out."""
    headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    result = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        is_count = all(str(row[heading]).isdigit() for row in rows)
        result.add_column(heading, justify="right" if is_count else "left", overflow="fold")
    for row in rows:
        cells = (row[heading] for heading in headings)
        result.add_row(*(styled(cell) if isinstance(cell, str) else cell for cell in cells))
    return result
