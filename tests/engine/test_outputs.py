"""No command replaces a file that it did not write."""

import json
import threading
from pathlib import Path

import pytest

from specserve.bench import sweep
from specserve.bench.client import Step
from specserve.bench.trace import as_svg
from specserve.commands.trace import PICTURE
from specserve.outputs import locked
from tests.engine import tiny
from tests.engine.serving import free_port

SWEEP = "sweep --recipe recipe.yaml --output_path out"
TUNE = "tune --source_model model --prompts prompts.txt --output_path out"
TRAIN = "train --source_model model --method mtp --text_tokens 1"
MINE = '{"accuracy": 0.93, "target_model": "model"}'


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *((SWEEP, name) for name in ("results.json", "throughput.svg", "acceptance.svg")),
        *((TUNE, name) for name in ("results.json", "tune.json", "speed-up.svg", "acceptance.svg")),
        (TUNE, "models/model/config.json"),
        ("bench --base_url {url} --output_path out/mine.json", "mine.json"),
        ("trace --base_url {url} --prompt Hi --output_path out/mine.svg", "mine.svg"),
        ("export --source_model model --model_repository_path out", "model/specserve.json"),
        (f"{TRAIN} --work_path work --output_path out", "config.json"),
        (f"{TRAIN} --work_path out --output_path head", "mtp-checkpoint.safetensors"),
        (f"{TRAIN} --work_path out --output_path head", "text/shard-0000.safetensors"),
    ],
)
def test_anothers_file_is_refused_before_the_work(tmp_path, monkeypatch, refusal, command, name):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr(sweep, "deployed")
    tiny.write_target(Path("model"))
    config = {"model": "model", "seq-len-configs": [{"search-space": [{"conc-list": [1]}]}]}
    Path("recipe.yaml").write_text(json.dumps({"plain": config}))
    Path("prompts.txt").write_text("Hello")
    (mine := Path("out", name)).parent.mkdir(parents=True)
    mine.write_text(MINE)
    words = command.format(url=f"http://127.0.0.1:{free_port()}/v1").split()
    assert "was not made by" in refusal(*words)
    assert [each for each in Path("out").rglob("*") if each.is_file()] == [mine]
    assert mine.read_text() == MINE


@pytest.mark.parametrize("content", ["", as_svg("Hi", [Step([], ["a"], [])])], ids=["empty", "own"])
def test_an_empty_file_or_an_earlier_output_may_be_replaced(tmp_path, content):
    (file := tmp_path / "trace.svg").write_text(content)
    PICTURE.check_file(file)
    assert PICTURE.recognises(file) == bool(content)


def test_a_second_command_waits_for_the_folder(tmp_path):
    order = []

    def second():
        with locked(tmp_path):
            order.append("second")

    with locked(tmp_path):
        (thread := threading.Thread(target=second)).start()
        thread.join(0.1)
        order.append("first")
    thread.join()
    assert (order, list(tmp_path.iterdir())) == (["first", "second"], [])
