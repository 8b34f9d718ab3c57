import json
import statistics
from contextlib import nullcontext
from types import SimpleNamespace
from xml.etree import ElementTree

import psutil
import pytest
from scipy import stats

from specserve.bench import sweep
from specserve.bench.client import Timing
from specserve.bench.deployment import confirm
from specserve.bench.measurement import summarise
from specserve.bench.recipes import Config
from specserve.bench.tables import describe
from specserve.bench.verdict import Ratio, implausibility, overall
from specserve.bench.workload import Workload
from specserve.cli import main
from specserve.decoding.speculation import SpeculativeConfig
from specserve.errors import SpecserveError
from tests.engine.serving import serving


def counted(drafts, drafted, by_position):
    counters = {"drafts_total": drafts, "draft_tokens_total": drafted}
    counters |= {f"accepted_tokens_per_pos_total {at}": n for at, n in enumerate(by_position)}
    counters |= {"accepted_tokens_total": sum(by_position)}
    named = {f"vllm:spec_decode_num_{name}": value for name, value in counters.items()}
    return summarise([Timing(0.1, 1.0, 5, 10, ""), Timing(0.3, 0.3, 5, 1, "")], 2.0, 2, named)


def test_the_sums():
    found = counted(10, 20, [6, 2])
    assert (found.tokens_per_second, found.first_token_ms.p50) == pytest.approx((5.5, 200))
    assert found.per_token_ms.mean == pytest.approx(100)
    assert (found.acceptance.by_position, found.acceptance.tokens_per_step) == ([0.6, 0.2], 1.8)


def test_acceptance_that_includes_other_clients_is_not_reported():
    counters = {f"vllm:spec_decode_num_{name}_total": 9 for name in ("drafts", "accepted_tokens")}
    alone, shared = (
        summarise([Timing(0, 1, 5, 10, "")], 1, 1, counters | {"vllm:generation_tokens_total": n})
        for n in (10, 40)
    )
    assert (alone.acceptance.accepted, shared.acceptance) == (9, None)
    assert "also wrote 30 tokens for other clients" in describe(shared)


@pytest.mark.parametrize(
    ("counters", "reason"),
    [
        ((50, 100, [30, 10]), None),
        ((0, 0, []), "nothing was drafted"),
        ((50, 100, [1]), "1 of 100 drafted tokens were accepted"),
        ((50, 100, [50, 50]), "100 of 100 drafted tokens were accepted"),
        ((50, 100, [10, 30]), "a deeper position was accepted more often than the one before it"),
    ],
)
def test_implausible_acceptance(counters, reason):
    assert implausibility([counted(*counters)]) == reason


def test_a_verdict_needs_a_gain_beyond_the_noise():
    old = [10, 20, 15, 30]
    gain, loss, noise = (
        Ratio.of(old, new) for new in ([11, 22.2, 16.4, 33], [9, 18, 13, 27], [13, 19, 16, 29])
    )
    assert [each.verdict for each in (gain, loss, noise)] == ["keep", "revert", "too close to call"]
    assert (overall([gain, noise]), overall([gain, loss])) == ("keep", "revert")
    logs = [0.2624, -0.0513, 0.0645, -0.0339]
    bounds = stats.t.interval(0.95, 3, statistics.fmean(logs), stats.sem(logs))
    assert (noise.low, noise.high) == pytest.approx([2.71828**x for x in bounds], rel=0.002)


def test_prompts_are_padded_each_in_its_own_way():
    prompts = Workload(30, input_tokens=200).prompts()
    assert len({prompt[:200] for prompt in prompts}) == 30
    assert all(800 < len(prompt) < 900 for prompt in prompts)


@pytest.mark.parametrize(("method", "count"), [("none", 0), ("eagle3", 2), ("mtp", 1)])
def test_a_config_that_did_not_take_effect(method, count):
    wanted = SpeculativeConfig(method="mtp", num_speculative_tokens=2)
    metrics = {f"specserve:drafter_info {method}": 1, "specserve:default_draft_tokens": count}
    with pytest.raises(SpecserveError, match="but the server"):
        confirm(SimpleNamespace(speculative_config=wanted), metrics)


def test_bench_reports_what_the_server_did(models, tmp_path, capsys, refusal):
    with serving(models.target, "--draft_model_path", models.fast_draft) as server:
        words = ["bench", "--base_url", f"{server.url}/v3/", "--concurrency", "3", "--ignore_eos"]
        words += ["--max_tokens", "20", "--output_path", str(tmp_path / "out.json")]
        assert main([*words, "--extra_body", '{"num_assistant_tokens": 2}']) == 0
        assert "160 out" in capsys.readouterr().out
        found = json.loads((tmp_path / "out.json").read_text())
        assert (found["model"], len(found["acceptance"]["by_position"])) == ("org/tiny", 2)
        assert main([*words, "--compare", "--num_prompts", "6"]) == 0  # It replaces its own file.
        assert "gave 404" in refusal(*words, "--model_name", "other")
    assert "no server answers" in refusal(*words)


def test_rounds_are_measured_again_when_what_they_depend_on_changes(tmp_path, monkeypatch):
    (weights := tmp_path / "model.safetensors").write_text("old")
    lengths = [{"search-space": [{"conc-list": [1]}]}]
    drafting = {"method": "mtp", "model": str(tmp_path)}
    config = {"model": str(tmp_path), "speculative-config": drafting, "seq-len-configs": lengths}
    turns = []
    monkeypatch.setattr(sweep, "deployed", lambda _: nullcontext(SimpleNamespace(client=None)))
    monkeypatch.setattr(sweep, "measure", lambda *_: turns.append(1) or counted(1, 1, [1]))

    def rounds_measured():
        turns.clear()
        sweep.Sweep(tmp_path, 2, 1).run({"head": Config.model_validate(config)})
        return len(turns)

    assert [rounds_measured(), rounds_measured()] == [2, 0]
    weights.write_text("trained again")
    assert [rounds_measured(), rounds_measured()] == [2, 0]
    (tmp_path / "chat_template.jinja").write_text("another template")
    assert [rounds_measured(), rounds_measured()] == [2, 0]
    monkeypatch.setenv("OMP_NUM_THREADS", "77")
    assert [rounds_measured(), rounds_measured()] == [2, 0]

    stored = json.loads((tmp_path / "results.json").read_text())
    for each in stored["rounds"]:
        del each["files"], each["setups"]  # As earlier versions wrote it.
    (tmp_path / "results.json").write_text(json.dumps(stored))
    assert rounds_measured() == 0


def test_a_sweep_takes_turns_resumes_and_leaves_no_server(models, tmp_path, monkeypatch, capsys):
    lengths = [{"isl": 9, "osl": 12, "search-space": [{"conc-list": [1, 2]}]}]
    plain = {"model": str(models.target), "seq-len-configs": lengths}
    drafting = {"method": "draft_model", "model": str(models.fast_draft)}
    recipe = {"plain": plain, "<b>$x": plain | {"speculative-config": drafting}}
    (tmp_path / "r.yaml").write_text(json.dumps(recipe))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    words = ["sweep", "--recipe", "r.yaml", "--baseline", "plain", "--rounds", "2"]
    children, turns, measure = psutil.Process().children(), [], sweep.measure

    def interrupted(client, *rest):
        turns.append(client)
        if len(turns) == 5:
            raise KeyboardInterrupt
        return measure(client, *rest)

    monkeypatch.setattr(sweep, "measure", interrupted)
    assert main(words) == 130
    assert psutil.Process().children() == children
    assert turns[0] is turns[3] is not turns[1] is turns[2]
    assert main(words) == 0
    assert len(turns) == 5 + 4
    report = capsys.readouterr().out
    assert "<b>$x against plain: " in report

    monkeypatch.delattr(sweep, "deployed")
    assert main(words) == 0
    assert capsys.readouterr().out == report
    for picture in ("throughput.svg", "acceptance.svg"):
        assert ElementTree.parse(tmp_path / "sweep-results" / picture).getroot().tag.endswith("svg")
