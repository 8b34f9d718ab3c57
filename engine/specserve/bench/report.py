"""What a sweep found, in words."""

from specserve.bench.recipes import Point
from specserve.bench.rounds import speed_up, tokens_per_second, tokens_per_step
from specserve.bench.sweep import Series
from specserve.bench.tables import aligned
from specserve.bench.verdict import overall


def summary(series: Series) -> str:
    rows: list[tuple[object, ...]] = [("Config", "In", "Out", "Users", "Tokens/s", "Tokens/step")]
    for key, points in series.items():
        for point, rounds in points.items():
            speed, step = tokens_per_second(rounds), tokens_per_step(rounds)
            rows.append((key, *_cells(point), f"{speed:.1f}", f"{step:.2f}"))
    return aligned(rows)


def comparison(series: Series, baseline: str, candidate: str) -> str:
    rows: list[tuple[object, ...]] = [("In", "Out", "Users", "Ratio", "95% interval", "Verdict")]
    ratios = []
    for point in series[baseline]:
        ratios.append(ratio := speed_up(series[baseline][point], series[candidate][point]))
        interval = f"{ratio.low:.2f} to {ratio.high:.2f}"
        rows.append((*_cells(point), f"{ratio.value:.2f}", interval, ratio.verdict))
    return f"{aligned(rows)}\n\n{candidate} against {baseline}: {overall(ratios)}"


def _cells(point: Point) -> list[object]:
    """A length of 0 is each request's own."""
    return [number or "-" for number in point]
