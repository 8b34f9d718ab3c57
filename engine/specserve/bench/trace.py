"""A reply, step by step, for the terminal and as a picture."""

from collections.abc import Iterator
from html import escape
from textwrap import shorten

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from specserve.bench.client import Step
from specserve.bench.tables import aligned

ACCEPTED, OWN, REJECTED = "accepted", "the model's own", "rejected"
LOOKED_UP = "accepted from the lookup of a chain"
FILLS = {ACCEPTED: "#b9ebc8", LOOKED_UP: "#ffe9a8", OWN: "#cfe2ff", REJECTED: "#ffffff"}
# In pixels. Text is stretched to its cells, so the picture holds in any monospaced font.
WIDTH, MARGIN, CELL, TOKEN_HEIGHT, GUESS_HEIGHT, GAP = 760, 20, 8.4, 24, 16, 12


def summary(steps: list[Step]) -> str:
    accepted = sum(len(step.accepted) for step in steps)
    tokens = accepted + sum(len(step.own) for step in steps)
    drafted = accepted + sum(len(step.rejected) for step in steps)
    return f"{tokens} tokens in {len(steps)} steps; {accepted} of {drafted} drafted were accepted"


def by_source(steps: list[Step]) -> list[str]:
    """A line for each method of a chain."""
    lines = []
    for source in _sources(steps):
        accepted = sum(len(step.accepted) for step in steps if step.source == source)
        drafted = accepted + sum(len(step.rejected) for step in steps if step.source == source)
        lines.append(f"{_visible(source)}: {accepted} of {drafted} drafted were accepted")
    return lines


def print_steps(steps: list[Step]) -> None:
    styles = {"Accepted": "green", "Model's own": "blue", "Rejected": "red"}
    rows = [["Step", "Source", *styles]]
    for number, step in enumerate(steps, 1):
        accepted, own, rejected = (
            " ".join(f"[{_visible(token)}]" for token in tokens)
            for tokens in (step.accepted, step.own, step.rejected)
        )
        rows.append([str(number), _visible(step.source or ""), accepted, own, rejected])
    if not _sources(steps):
        rows = [[number, *tokens] for number, _, *tokens in rows]
    header, *lines = aligned(rows).splitlines()
    console = Console(soft_wrap=True)
    console.print(Text(header, "bold"))
    for line in map(Text, lines):
        for column, style in styles.items():
            line.stylize(style, header.index(column))
        console.print(line)
    console.print(Text("\n".join(["", *by_source(steps), summary(steps)])))


def as_svg(prompt: str, steps: list[Step]) -> str:
    """Each step is a run of boxes, with its rejected guesses struck out below."""
    shapes = [_text(MARGIN, 30, _visible(shorten(prompt, 80, placeholder="...")), "prompt")]
    x, y, row_height = float(MARGIN), 46.0, 0.0
    for step in steps:
        width = max(_run_width(step), *map(_width, step.rejected), 0)
        if x > MARGIN and x + width > WIDTH - MARGIN:
            x, y, row_height = MARGIN, y + row_height + GAP, 0
        shapes += _step(step, x, y)
        x += width + GAP
        row_height = max(row_height, TOKEN_HEIGHT + GUESS_HEIGHT * len(step.rejected))
    y += row_height + 2 * GAP
    x = MARGIN
    accepted = {f"from {source}": _kind(source) for source in _sources(steps)}
    for label, kind in (
        (accepted or {ACCEPTED: ACCEPTED}) | {OWN: OWN, REJECTED: REJECTED}
    ).items():
        shapes += _box(x, y, label, kind)
        x += _width(label) + GAP
    shapes.append(_text(MARGIN, y + 2 * TOKEN_HEIGHT, summary(steps), "summary"))
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {y + 66:.0f}">',
            f"<title>{summary(steps)}</title>",
            "<style>text{font:14px monospace;fill:#1b1f24;white-space:pre}"
            ".prompt{font-weight:bold}"
            ".rejected{fill:#b3261e;text-decoration:line-through}</style>",
            '<rect width="100%" height="100%" rx="8" fill="#fff"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def _sources(steps: list[Step]) -> list[str]:
    return sorted({step.source for step in steps if step.source})


def _kind(source: str | None) -> str:
    return LOOKED_UP if source == "ngram" else ACCEPTED


def _step(step: Step, x: float, y: float) -> Iterator[str]:
    for row, token in enumerate(step.rejected, 1):
        yield _text(x + CELL / 2, y + TOKEN_HEIGHT + GUESS_HEIGHT * row, _word(token), REJECTED)
    for kind, tokens in ((_kind(step.source), step.accepted), (OWN, step.own)):
        for token in tokens:
            yield from _box(x, y, token, kind)
            x += _width(token)


def _box(x: float, y: float, token: str, kind: str) -> Iterator[str]:
    size = f'width="{_width(token) - 1:.1f}" height="{TOKEN_HEIGHT}"'
    yield f'<rect x="{x:.1f}" y="{y:.1f}" {size} rx="3" fill="{FILLS[kind]}"/>'
    yield _text(x + CELL / 2, y + 17, _word(token), REJECTED if kind == REJECTED else "token")


def _text(x: float, y: float, text: str, style: str) -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" textLength="{cell_len(text) * CELL:.1f}"'
    return f'<text {place} class="{style}">{escape(text)}</text>'


def _run_width(step: Step) -> float:
    return sum(map(_width, step.accepted + step.own))


def _width(token: str) -> float:
    return (cell_len(_word(token)) + 1) * CELL


def _word(token: str) -> str:
    return _visible(token).strip() or "\N{OPEN BOX}"


def _visible(text: str) -> str:
    """Control characters are spelt out: they would steer a terminal, and XML forbids them."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
