"""Exports into a folder that an earlier, a concurrent or a killed export has written to."""

import json
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from specserve.cli import main
from tests.engine import tiny

FOLDER = Path("models/final")
GENERATION, TEMPLATE = "generation_config.json", "chat_template.jinja"


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    """Two checkpoints with one name. Only the first has a template in a file of its own."""
    monkeypatch.chdir(tmp_path)
    for seed in (1, 2):
        folder = tiny.write_target(tmp_path / f"run{seed}/final", seed=seed, rope_theta=9.0 * seed)
        (folder / GENERATION).write_text(json.dumps({"top_k": seed}))
    Path("run1/final", TEMPLATE).write_text("one\n")


def words(run, *more):
    return [
        "export",
        "--source_model",
        f"./{run}/final",
        "--model_repository_path",
        "models",
        *more,
    ]


def export(run, *more):
    assert main(words(run, *more)) == 0


def texts():
    return {file.name: file.read_text() for file in FOLDER.glob("*.j*")}


def fresh_texts(run):
    shutil.rmtree("models")
    export(run)
    return texts()


def names(folder=FOLDER):
    return {each.name for each in Path(folder).iterdir()}


def forget_the_record():
    """Makes the manifest what earlier releases wrote."""
    manifest = {"format_version": 1, "source_model": "final", "weight_format": "fp16"}
    (FOLDER / "specserve.json").write_text(json.dumps(manifest))


def test_another_model_leaves_nothing_of_the_first():
    export("run1")
    (FOLDER / TEMPLATE).write_bytes(b"\xef\xbb\xbfone\r\n")  # Saved again, but not changed.
    export("run2")
    assert texts() == fresh_texts("run2")


@pytest.mark.parametrize("name", [GENERATION, TEMPLATE, "tokenizer_config.json"])
def test_a_file_that_the_user_changed_is_kept(name):
    export("run1")
    (FOLDER / name).write_text("{}")
    for run in ("run1", "run2", "run2"):
        export(run)
        assert texts()[name] == "{}"


def test_a_changed_config_is_kept_only_with_the_model_that_it_describes(caplog):
    export("run1")
    (FOLDER / "config.json").write_text(mine := json.dumps(tiny.config(rope_theta=1.0)))
    export("run1")
    assert texts()["config.json"] == mine
    export("run2")
    assert json.loads(texts()["config.json"])["rope_theta"] == 18
    assert texts()["config.json.old"] == mine
    assert "moved config.json to config.json.old" in caplog.text


@pytest.mark.parametrize("older", [False, True])
def test_weights_in_the_other_format_stay_only_if_they_are_the_same_models(older):
    for run, file_format, expected in (
        ("run1", "gguf", {"model.gguf"}),
        ("run1", "safetensors", {"model.gguf", "model.safetensors"}),
        ("run2", "gguf", {"model.gguf"}),
    ):
        export(run, "--format", file_format)
        assert names() & {"model.gguf", "model.safetensors"} == expected
        if older:
            forget_the_record()


def test_the_users_own_weights_and_folders_are_not_overwritten(refusal):
    export("run1")
    (FOLDER / "model.gguf").write_text("mine")
    export("run2")
    export("run2", "--format", "gguf")
    assert (FOLDER / "model.gguf.old").read_text() == "mine"
    (FOLDER / "model.gguf").write_text("mine too")
    export("run1")
    assert (FOLDER / "model.gguf.old.old").read_text() == "mine too"
    tiny.write_eagle3(FOLDER / "head")
    message = refusal(*words("run2", "--draft_source_model", FOLDER / "head"))
    assert "head holds other files, and was not made by export" in message


def test_a_copied_export_is_still_exports_own():
    export("run1")
    Path("models").rename("original")
    shutil.copytree("original", "models", copy_function=shutil.copy)
    export("run1")
    assert names() == names("original/final")


def test_the_models_own_mtp_layer_replaces_an_earlier_head():
    tiny.write_mtp(Path("head"))
    export("run1", "--draft_source_model", "head")
    assert "mtp.safetensors" in names()
    export("run2", "--draft_source_model", str(tiny.write_mtp(Path("run2/final"))))
    assert "mtp.safetensors" not in names()


@pytest.mark.parametrize("name", [GENERATION, TEMPLATE])
def test_an_older_export_of_the_same_model_keeps_the_users_file(name):
    export("run2")
    forget_the_record()
    (FOLDER / name).write_text("{}")
    before = names()
    for _ in range(2):
        export("run2", "--weight-format", "int8")
        assert (names(), texts()[name]) == (before, "{}")


def test_an_older_export_of_another_model_loses_no_text_and_serves_none_of_it():
    export("run1")
    forget_the_record()
    before = texts()
    export("run2")
    after = texts()
    for name in (GENERATION, TEMPLATE, "config.json"):
        assert after.pop(f"{name}.old") == before[name]
    assert after == fresh_texts("run2")


def test_exports_at_once_keep_every_draft():
    drafts = [tiny.write_eagle3(Path(f"head{number}")).name for number in range(6)]
    with ThreadPoolExecutor(len(drafts)) as pool:
        list(pool.map(lambda draft: export("run1", "--draft_source_model", draft), drafts))
    assert (names() >= set(drafts), names("models")) == (True, {"final"})


KILLED_AT_THE_SWAP = """
import os, signal, sys
from specserve.cli import main

def kill(event, args):
    if event == "os.rename" and any(os.path.basename(each) == "final" for each in args[:2]):
        renames.append(args)
        if len(renames) == int(sys.argv[1]):
            signal.raise_signal(signal.SIGKILL)

renames = []
sys.addaudithook(kill)
main(sys.argv[2:])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.parametrize("rename", ["1", "2"])
def test_the_next_export_cleans_up_after_a_killed_one(rename):
    export("run1")
    (FOLDER / "notes.txt").write_text("mine")
    killed = subprocess.run([sys.executable, "-c", KILLED_AT_THE_SWAP, rename, *words("run1")])
    assert killed.returncode == -signal.SIGKILL
    export("run1")
    assert (names("models"), (FOLDER / "notes.txt").read_text()) == ({"final"}, "mine")
