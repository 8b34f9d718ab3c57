import os
import shutil
import signal
from pathlib import Path

import pytest
import safetensors.torch
import torch

from specserve.cli import main
from specserve.decoding.settings import Request
from specserve.exporting import conversion, updating
from specserve.models.tokenizer import TOOL_TEMPLATE_FILE, Tokenizer
from tests.engine import tiny
from tests.engine.driving import CHAIN, load, outputs, prompt, read, run

EXPORT = ["export", "--source_model", "org/big", "--model_repository_path", "models"]
DRAFT = "--draft_source_model"


@pytest.fixture(autouse=True)
def folder(models, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(models.target, "org/big")
    for method in ("fast_draft", "eagle3", "mtp", "dflash"):
        shutil.copytree(getattr(models, method), f"org/{method}")
    return tmp_path / "models/org/big"


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    ("method", "path"),
    [(method, f"org-{method}") for method in ("fast_draft", "eagle3", "dflash")] + [("mtp", ".")],
)
def test_what_is_exported_is_served_and_only_when_named(models, folder, capsys, method, path):
    assert main([*EXPORT, DRAFT, f"org/{method}"]) == 0
    assert capsys.readouterr().out.endswith(f"--draft_model_path {path}\n")
    shutil.rmtree("org")
    engine = load(folder, path)
    (generation,) = run(engine, Request(prompt(0), 40, plan=CHAIN))
    assert (engine.drafter.method, generation.accepted > 0) == (method, True)
    assert [generation.output] == outputs(load(models.target), Request(prompt(0), 40))
    assert load(folder).drafter is None


def test_a_template_for_tools_is_exported(folder):
    template = Path("org/big", TOOL_TEMPLATE_FILE)
    template.parent.mkdir()
    template.write_text("With tools")
    assert main(EXPORT) == main(EXPORT) == 0
    assert Tokenizer(folder).render_chat([], {"tools": []}) == "With tools"


@pytest.mark.parametrize(("name", "error"), [("fp32", 1e-4), ("bf16", 0.1), ("INT8", 0.1)])
def test_weight_formats(models, folder, name, error):
    assert main([*EXPORT, "--weight-format", name]) == 0
    both = (load(each).target.model for each in (folder, models.target))
    found, exact = (read(model, prompt(0)).logits for model in both)
    assert torch.dist(found, exact) / exact.norm() < error
    assert load(folder).target.folder.checkpoint.weight_format == name.lower()


def test_a_second_export_converts_nothing_and_keeps_what_is_there(folder, monkeypatch):
    assert main([*EXPORT, DRAFT, "org/eagle3"]) == main([*EXPORT, DRAFT, "org/mtp"]) == 0
    (folder / "generation_config.json").write_text('{"temperature": 0}')
    (folder / "notes.txt").write_text("mine")
    before = contents(folder.parent)
    monkeypatch.delattr(conversion, "_convert")
    assert main(EXPORT) == 0
    assert contents(folder.parent) == before


def test_a_damaged_export_does_not_poison_the_next(folder):
    assert main(EXPORT) == 0
    weights = folder / "model.safetensors"
    good = safetensors.torch.load(weights.read_bytes())  # Its header's order varies.
    weights.write_text("damaged")
    assert main(EXPORT) == 0
    torch.testing.assert_close(safetensors.torch.load_file(weights), good, atol=0, rtol=0)


@pytest.mark.parametrize("exported_before", [False, True])
def test_an_interrupted_export_changes_nothing(folder, monkeypatch, exported_before):
    if exported_before:
        assert main([*EXPORT, "--weight-format", "int8"]) == 0
    before = contents(folder.parent)
    monkeypatch.setattr(
        updating.Update, "write_manifest", lambda _: signal.raise_signal(signal.SIGTERM)
    )
    assert main([*EXPORT, DRAFT, "org/eagle3"]) == 130
    assert contents(folder.parent) == before


def test_another_user_can_read_it(folder):
    usual = os.umask(0o022)
    try:
        assert main([*EXPORT, DRAFT, "org/eagle3"]) == 0
    finally:
        os.umask(usual)
    modes = {path.stat().st_mode & 0o777 for path in [folder, *folder.rglob("*")]}
    assert modes == {0o644, 0o755}


def test_a_path_is_exported_under_its_last_part(tmp_path):
    assert main([*EXPORT, "--source_model", "org/../org/big/"]) == 0
    assert (tmp_path / "models/big/model.safetensors").exists()


def test_a_model_as_its_own_draft_means_its_mtp_layer_if_it_has_one(folder, tmp_path):
    assert main([*EXPORT, DRAFT, "org/big", "--draft_weight_format", "int8"]) == 0
    assert load(folder, "org-big").drafter.method == "fast_draft"
    tiny.write_mtp(tmp_path / "org/big")
    assert main([*EXPORT, DRAFT, "org/big"]) == 0
    assert load(folder, ".").drafter.method == "mtp"


def test_a_head_for_a_model_of_the_same_shape_gets_a_warning(tmp_path, caplog):
    tiny.write_eagle3(tmp_path / "twin", target_model="org/twin")
    assert main([*EXPORT, DRAFT, "twin"]) == 0
    assert "The draft was trained for org/twin" in caplog.text


def test_refusals(folder, refusal, tmp_path):
    tiny.write_eagle3(tmp_path / "wide", hidden=64)
    assert "wide was made for another target, not org/big" in refusal(*EXPORT, DRAFT, "wide")
    assert "there is no bundled/nothing" in refusal(*EXPORT, DRAFT, "bundled/nothing")
    assert "no model in the folder" in refusal(*EXPORT, "--source_model", "./gone")
    assert not folder.exists()
    folder.mkdir(parents=True)
    (folder / "mine.txt").touch()
    assert "was not made by export" in refusal(*EXPORT)


def test_an_export_from_a_later_release_is_not_guessed_at(folder, refusal):
    assert main(EXPORT) == 0
    (folder / "specserve.json").write_text('{"format_version": 2}')
    assert "newer specserve" in refusal(*EXPORT)
