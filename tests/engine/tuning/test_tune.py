import json
import shlex
import shutil
from xml.etree import ElementTree

import psutil
import pytest

from specserve.bench import sweep
from specserve.bench.prompt_files import Prompt
from specserve.cli import build_parser, main
from specserve.decoding.speculation import choose_speculation
from specserve.errors import SpecserveError
from specserve.exporting import sources
from specserve.models.folder import ModelFolder
from specserve.tuning import candidates
from specserve.tuning.candidates import find_candidates
from specserve.tuning.screening import fit_to_model
from tests.engine import tiny


def test_the_candidates_are_lookup_the_drafts_that_fit_and_their_chains(
    models, tmp_path, monkeypatch
):
    shutil.copytree(models.eagle3, tmp_path / "heads/fits")
    tiny.write_eagle3(tmp_path / "heads/too-wide", hidden=2 * tiny.HIDDEN)
    for module in (sources, candidates):
        monkeypatch.setattr(module, "BUNDLED_HEADS", tmp_path / "heads")
    drafts = [str(each) for each in (models.fast_draft, models.eagle3, models.fast_draft)]
    singles = ["draft_model", f"eagle3 ({models.eagle3})", "eagle3 (bundled/fits)"]
    found = find_candidates(str(models.target), drafts)
    assert list(found) == ["none", "ngram", *singles, *(f"ngram+{each}" for each in singles)]
    with pytest.raises(SpecserveError, match="was made for another target"):
        find_candidates(str(models.target), ["bundled/too-wide"])


def test_bad_prompts_are_refused_before_any_download(tmp_path, refusal):
    (file := tmp_path / "p.jsonl").write_text("Hello\n")
    words = ["--source_model", tmp_path / "no/model", "--output_path", tmp_path / "out"]
    assert "line 1: not valid JSON" in refusal("tune", *words, "--prompts", file)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"prompt": "b", "top_p": 7}, "top_p is 7; send a number from 0 to 1"),
        ({"messages": [{"role": "user"}]}, "messages[0].content is missing"),
        ({"prompt": "b" * 2000}, "the request has 2019 tokens, and the model's context holds 1024"),
    ],
)
def test_a_request_that_servers_would_refuse_starts_none(
    tmp_path, refusal, monkeypatch, second, message
):
    monkeypatch.delattr(sweep, "deployed")
    (file := tmp_path / "p.jsonl").write_text(f'"a"\n{json.dumps(second)}\n')
    words = ["--source_model", tiny.write_target(tmp_path / "model"), "--output_path", tmp_path]
    assert f"line 2: {message}" in refusal("tune", *words, "--prompts", file)


def test_a_base_model_continues_the_text_as_far_as_its_context_goes(tmp_path):
    tiny.write_tokenizer(tiny.write_target(tmp_path), template=None)
    body = {"messages": [{"role": "user", "content": "a" * 1000}], "max_tokens": 128}
    (fitted,) = fit_to_model([Prompt(body, "line 1")], ModelFolder.open(tmp_path))
    assert fitted.body == {"prompt": "a" * 1000, "max_tokens": 24}


def test_tune_resumes_and_gives_a_command_that_serves(
    models, tmp_path, monkeypatch, capsys, caplog
):
    requests = [
        {"prompt": "a", "max_tokens": 9000, "ignore_eos": True},
        {"prompt": "b", "max_tokens": 30, "num_assistant_tokens": 2},
        {"prompt": "c"},
    ]
    (tmp_path / "p.jsonl").write_text("\n".join(map(json.dumps, requests)))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    words = ["tune", "--source_model", str(models.target), "--prompts", "p.jsonl", "--rounds", "3"]
    words += ["--draft_source_model", str(models.mtp), "--output_path", "my results"]
    children, sent, measure = psutil.Process().children(), [], sweep.measure

    def measure_and_favour_the_chain(client, model, workload):
        """On a tiny model, real speeds are noise."""
        sent.extend(each.body for each in workload.to_send())
        if len(sent) == 9:
            raise KeyboardInterrupt
        found = measure(client, model, workload)
        found.tokens_per_second = (
            20 if "specserve:drafter_info ngram+mtp" in client.metrics() else 10
        )
        return found

    monkeypatch.setattr(sweep, "measure", measure_and_favour_the_chain)
    assert main(words) == 130
    assert "run the same command to resume" in caplog.text
    assert psutil.Process().children() == children
    assert main(words) == 0
    assert len(sent) == 9 + 2  # The last round, between no drafter and the chain.
    assert {body["max_tokens"] for body in sent} == {256, 30, 128}

    text, report = (
        capsys.readouterr().out,
        json.loads((tmp_path / "my results/tune.json").read_text()),
    )
    assert (report["best"]["method"], report["best"]["speed_up"]) == ("ngram+mtp", pytest.approx(2))
    intervals = {each["method"]: each["interval"] for each in report["candidates"]}
    assert (set(intervals), intervals["none"]) == ({"none", "ngram", "mtp", "ngram+mtp"}, [1, 1])
    assert report["best"]["command"] in text
    serve = build_parser().parse_args(shlex.split(report["best"]["command"])[1:])
    folder = ModelFolder.open(serve.model_path)
    assert choose_speculation(folder, None, serve.speculative_config).method == "ngram+mtp"
    for picture in ("speed-up.svg", "acceptance.svg"):
        assert ElementTree.parse(tmp_path / "my results" / picture).getroot().tag.endswith("svg")

    monkeypatch.delattr(sweep, "deployed")
    assert main(words) == 0
    assert capsys.readouterr().out == text
