"""Costs are timed once, and then read from the cache."""

import os
from dataclasses import astuple

import pytest

from specserve.backends.choice import choose_backend
from specserve.backends.native import NativeBackend
from specserve.decoding import timing
from specserve.decoding.costs import Costs
from specserve.files import cache_folder
from specserve.native.library import Library
from tests.engine.driving import METHODS, engine_for


def find(engine):
    return timing.find_costs(engine.target, engine.drafter)


@pytest.fixture
def timings(monkeypatch):
    """Each timing gives other costs than the one before."""
    made = []

    def measure(*_):
        made.append(Costs(draft_pass=len(made)))
        return made[-1]

    monkeypatch.setattr(timing, "measure_costs", measure)
    return made


def test_costs_are_shares_of_a_plain_step(models, monkeypatch):
    seconds = (1, 1, 1.1, 1.45, 1.9, 1.6, 2, 2.1, 2.2, 3.85)  # The fifth was always disturbed.
    disturbed = [3 * each for each in seconds] * (timing.TURNS - 1)
    durations = iter([*disturbed, *seconds])
    monkeypatch.setattr(timing, "_time_pass", lambda *_: next(durations))
    engine = engine_for(models, "mtp")
    engine.drafter.time_one_level = lambda: 0.2
    early, late, level, knee, passes = astuple(timing.measure_costs(engine.target, engine.drafter))
    assert (early, late, knee) == pytest.approx((0.15, 0.2, 4))
    assert passes == (1, 1, 1.1, 1.45, 1.6, 1.6, 2, 2.1, 2.2)
    layers, output_layer = 6 * 7680, 258 * 32
    assert level == pytest.approx(0.2 * layers / (layers + output_layer))


@pytest.mark.parametrize("method", METHODS)
def test_real_timings_come_back_from_the_cache(models, backend, method, monkeypatch):
    first = find(engine_for(models, method, backend=backend))
    monkeypatch.delattr(timing, "measure_costs")
    assert find(engine_for(models, method, backend=backend)) == first != Costs()


def test_another_drafter_back_end_or_thread_count_is_timed_anew(models, timings):
    engines = [engine_for(models, method) for method in METHODS]
    for backend in (choose_backend("torch"), NativeBackend(Library(threads=2))):
        engines.append(engine_for(models, "mtp", backend=backend))
    assert list(map(find, engines * 2)) == timings * 2
    assert len(timings) == len(engines)


@pytest.mark.parametrize(
    "damage",
    [
        "",
        "[]",
        '{"early_row": "dear"}',
        '{"passes": [0]}',
        '{"early_rows": 0}',
        '{"late_row": NaN}',
    ],
)
def test_a_damaged_cache_is_timed_anew(models, timings, damage):
    find(engine := engine_for(models, "ngram"))
    (file,) = (cache_folder() / "costs").iterdir()
    file.write_text(damage)
    assert find(engine) == find(engine) == timings[1]


def test_a_cache_that_cannot_be_written_is_no_error(models, timings, monkeypatch):
    monkeypatch.setenv("SPECSERVE_CACHE", os.devnull)
    assert find(engine_for(models, "ngram")) == timings[0]
