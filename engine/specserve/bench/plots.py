"""The pictures of a sweep."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from statistics import fmean

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from specserve.bench.measurement import Measurement
from specserve.bench.rounds import accepted_by_position
from specserve.bench.sweep import Series
from specserve.bench.verdict import Ratio


def draw(series: Series, folder: Path) -> None:
    for name, plot in (("throughput.svg", _throughput), ("acceptance.svg", _acceptance)):
        with _picture(folder / name) as axes:
            plot(axes, series)
            axes.set_ylim(bottom=0)


def draw_speed_ups(ratios: dict[str, Ratio], series: Series, folder: Path) -> None:
    with _picture(folder / "speed-up.svg") as axes:
        _speed_ups(axes, ratios)
    with _picture(folder / "acceptance.svg") as axes:
        _acceptance(axes, series)
        axes.set_ylim(bottom=0)


@contextmanager
def _picture(file: Path) -> Iterator[Axes]:
    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.add_subplot()
    yield axes
    axes.grid(alpha=0.3)
    if axes.get_legend_handles_labels()[0]:
        for label in axes.legend().get_texts():
            label.set_parse_math(False)
    # A matplotlibrc could leave out the comments by which a later run recognises the file.
    with rc_context({"svg.fonttype": "path"}):
        figure.savefig(file, metadata={"Date": None})


def _speed_ups(axes: Axes, ratios: dict[str, Ratio]) -> None:
    rows, values = range(len(ratios)), [each.value for each in ratios.values()]
    below = [each.value - each.low for each in ratios.values()]
    above = [each.high - each.value for each in ratios.values()]
    axes.barh(rows, values, xerr=[below, above], capsize=3)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_yticks(rows, list(ratios), parse_math=False)
    axes.invert_yaxis()
    # An interval from two rounds can be wide enough to flatten every bar.
    axes.set(xlabel="Speed over no drafter, with its 95% interval", xlim=(0, 1.5 * max(values)))


def _throughput(axes: Axes, series: Series) -> None:
    axes.set(xlabel="Tokens a second for each user", ylabel="Tokens a second in all")
    for key, points in series.items():
        for (isl, osl), group in groupby(sorted(points), key=lambda point: point[:2]):
            rounds = [points[point] for point in group]
            xs = [_per_user(each) for each in rounds]
            ys = [fmean(m.tokens_per_second for m in each) for each in rounds]
            axes.plot(xs, ys, "o-", label=f"{key} ({isl} in, {osl} out)" if isl and osl else key)
            for x, y, each in zip(xs, ys, rounds, strict=True):
                axes.annotate(str(each[0].concurrency), (x, y), (4, 4), textcoords="offset points")


def _per_user(rounds: list[Measurement]) -> float:
    gaps = [each.per_token_ms.mean for each in rounds if each.per_token_ms]
    return 1000 / fmean(gaps) if any(gaps) else float("nan")


def _acceptance(axes: Axes, series: Series) -> None:
    axes.set(xlabel="Drafted position", ylabel="Drafts accepted that far (%)")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    for key, points in series.items():
        rounds = [one for many in points.values() for one in many]
        if shares := [100 * share for share in accepted_by_position(rounds)]:
            axes.plot(range(1, len(shares) + 1), shares, "o-", label=key)
