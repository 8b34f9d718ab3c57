"""What tune makes of measurements, which are invented here."""

import json

import pytest

from runthrough.cli import main as runthrough
from specserve.bench.client import Timing
from specserve.bench.measurement import Acceptance, summarise
from specserve.bench.prompt_files import Prompt
from specserve.tuning.candidates import Candidate
from specserve.tuning.engines import command_line, elsewhere
from specserve.tuning.outcome import choose, rank
from specserve.tuning.race import Race, spread_out
from specserve.tuning.report import Report

NOISE = (1.0, 1.02, 0.98)


def measurement(speed_up):
    found = summarise([Timing(0, 1, 1, 100, "")], 10 / speed_up, 1, {})
    shares = [0.7, 0.4, 0.2, 0.05]
    found.acceptance = Acceptance(
        drafts=20, drafted=80, accepted=27, by_position=shares, tokens_per_step=2.35
    )
    return found


def raced(speed_ups, seconds=1e6, draft="org/draft"):
    """Ten rounds, each of ten seconds with no drafter. A list is a speed-up for each round."""
    race = Race(10, seconds, [key for key in speed_ups if "+" in key])
    seen = {key: [] for key in ("none", *speed_ups)}
    keys = list(seen)
    for number in range(race.rounds):
        for key in keys:
            given = speed_ups.get(key, 1)
            noise = NOISE[(number + len(key)) % 3] if key != "none" else 1
            seen[key].append(measurement(given[number] if type(given) is list else given * noise))
        if not (keys := race(seen)):
            break
    candidates = {key: Candidate(key, None if key in ("none", "ngram") else draft) for key in seen}
    return rank(candidates, seen, race.dropped)


def rounds(outcomes):
    return {each.name: each.rounds for each in outcomes}


def test_a_clear_loser_goes_early_and_a_close_one_stays():
    outcomes = raced({"ngram": 1.0, "mtp": 1.9, "ngram+mtp": 2.0})
    assert rounds(outcomes) == {"none": 10, "ngram": 2, "mtp": 10, "ngram+mtp": 10}
    assert (choose(outcomes).name, outcomes[-1].dropped) == ("ngram+mtp", "slower than ngram+mtp")


def test_the_race_ends_when_all_lose_to_no_drafter():
    outcomes = raced({"ngram": 0.7, "mtp": 0.5})
    assert (choose(outcomes).name, max(rounds(outcomes).values())) == ("none", 2)


def test_short_of_time_a_chain_waits_for_the_requests_that_suit_it():
    edits_come_late = [1.4, 1.45, 1.4, 4, 1.4, 4, 4, 1.4, 4, 4]
    speed_ups = {"ngram": 1.3, "eagle3": 1.47, "mtp": 1.5, "ngram+mtp": edits_come_late}
    outcomes = raced(speed_ups, seconds=150)
    assert choose(outcomes).name == "ngram+mtp"
    assert {each.name: each.dropped for each in outcomes}["eagle3"] == "time was short"
    assert 4 <= choose(outcomes).rounds < 10


def test_a_doubtful_answer_gets_more_time():
    clear, doubtful = (raced({"ngram": each}, seconds=80) for each in (2, [1, 1, 1, 4] * 3))
    assert (rounds(clear)["ngram"], rounds(doubtful)["ngram"]) == (5, 6)


@pytest.mark.parametrize(("speed_up", "hint"), [(1.03, False), ([0.8, 1.6] * 5, True)])
def test_nothing_helps_when_the_gain_is_tiny_or_within_the_noise(speed_up, hint):
    outcomes = raced({"ngram": speed_up})
    report = Report(outcomes, choose(outcomes), "specserve serve", {})
    assert report.as_json()["best"]["method"] == "none"
    assert "Nothing helps here" in report.as_text()
    assert ("ngram may be" in report.as_text()) == hint


def test_the_first_rounds_span_a_file_that_is_sorted_by_kind():
    prompts = [Prompt({"prompt": "a" * size}, str(size)) for size in range(10)]
    order = [int(each.place) for each in spread_out(prompts)]
    assert sorted(order) == list(range(10))
    assert min(order[:2]) < 5 <= max(order[:2])


def advice(speed_ups, **options):
    outcomes = raced(speed_ups, **options)
    return elsewhere(choose(outcomes), outcomes)


def test_an_engine_gets_the_fastest_method_that_it_can_run():
    found = advice({"ngram": 1.2, "eagle3": 1.5, "mtp": 1.7, "ngram+eagle3": 2, "ngram+mtp": 2.2})
    expected = {"method": "eagle3", "model": "org/draft", "num_speculative_tokens": 3}
    assert json.loads(found["vLLM"].flags[1]) == expected
    assert "These flags are for eagle3" in found["SGLang"].notes[0]
    assert found["llama.cpp"].flags[:2] == ["--spec-type", "ngram-simple,draft-eagle3"]
    assert not advice({"ngram": 1.0, "mtp": 1.7})["vLLM"].flags


@pytest.mark.parametrize("method", ["ngram", "draft_model", "eagle3", "mtp", "dflash"])
def test_the_tester_accepts_the_flags_for_other_engines(method, tmp_path, capsys):
    servers = {
        "vLLM": "vllm serve org/model",
        "SGLang": "sglang serve --model-path org/model",
        "llama.cpp": "curl -fO https://example.org/draft.gguf\nllama-server -hf org/model-GGUF",
    }
    speed_ups = {"ngram": 1.2, method: 1.5} | ({} if method == "ngram" else {f"ngram+{method}": 2})
    for engine, found in advice(speed_ups, draft=None if method == "mtp" else "org/draft").items():
        assert found.flags
        page = f"# Serve\n\n```bash\n{servers[engine]} {command_line(found.flags)}\n```\n"
        (tmp_path / f"{engine}.md").write_text(page)
    assert runthrough(["check", str(tmp_path)]) == 0
    said = capsys.readouterr().out
    assert "3 pages: 0 errors, 0 warnings. Blocks: 3 understood" in said, said
