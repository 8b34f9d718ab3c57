import json
import logging
import re
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from specserve.backends.base import Pass, Segment
from specserve.cli import main
from specserve.files import read_prompts
from specserve.models import formats
from specserve.models.checkpoint import Checkpoint
from specserve.models.folder import ModelFolder
from specserve.models.heads import Eagle3Head
from specserve.models.network import Network
from specserve.models.weights import Matrix, StoredWeights
from specserve.training import fit
from specserve.training.blocks import draft_blocks
from specserve.training.soap import Soap
from specserve.training.unroll import unroll
from tests.engine import tiny
from tests.engine.driving import first_draft, load, read

CPU = torch.device("cpu")


@pytest.fixture
def train(models, tmp_path):
    """The words of a short run on the text that the shared heads learnt from."""
    shutil.copytree(models.target.parent / "work/text", tmp_path / "work/text")
    words = ["train", "--source_model", models.target, "--method", "mtp", "--text_tokens", 10000]
    words += ["--work_path", tmp_path / "work", "--output_path", tmp_path / "head"]
    return [str(word) for word in words]


def accuracy(head):
    return float(re.search(r"\| 1 \| ([\d.]+)%", (head / "README.md").read_text())[1])


def test_training_raises_accuracy_and_can_go_on_from_a_finished_head(models, train, tmp_path):
    assert main([*train, "--epochs", "0.01"]) == 0
    untrained = accuracy(tmp_path / "head")
    assert main([*train, "--epochs", "0.01", "--initial_head", str(models.mtp)]) == 0
    assert accuracy(tmp_path / "head") == pytest.approx(accuracy(models.mtp), abs=1)
    assert accuracy(models.mtp) > untrained + 5
    earlier, last = re.findall(r"specserve train .*", (tmp_path / "head/README.md").read_text())
    assert earlier in (models.mtp / "README.md").read_text()
    assert "--initial_head" in last
    assert not (tmp_path / "head/README.md.old").exists()

    with (tmp_path / "head/README.md").open("a") as card:
        card.write("My notes.")
    assert main([*train, "--epochs", "0.01"]) == 0
    assert (tmp_path / "head/README.md.old").read_text().endswith("My notes.")


def test_a_stopped_run_resumes(train, monkeypatch, caplog):
    step = Soap.step

    def stop_at_the_third(self, *args):
        if self.steps == 2:
            raise KeyboardInterrupt
        step(self, *args)

    monkeypatch.setattr(fit, "REPORT_SECONDS", 0)
    monkeypatch.setattr(Soap, "step", stop_at_the_third)
    assert main([*train, "--epochs", "1"]) == 130
    caplog.clear()
    with caplog.at_level(logging.INFO):
        assert main([*train, "--epochs", "1"]) == 0
    assert caplog.messages[0] == "Resuming after step 2"


def test_other_peoples_files_and_other_text_are_left_alone(train, refusal, tmp_path):
    (tmp_path / "prompts.txt").write_text("One\nTwo\n")
    assert "other prompts" in refusal(*train, "--prompts", tmp_path / "prompts.txt")
    assert "holds other files" in refusal(*train, "--output_path", tmp_path)


@pytest.fixture
def retrain(target_copy, tmp_path):
    """The words of the shortest run, on a model that the test may change."""
    words = ["train", "--source_model", target_copy, "--method", "mtp", "--text_tokens", 1]
    words += ["--epochs", 1, "--work_path", tmp_path / "work", "--output_path", tmp_path / "head"]
    return [str(word) for word in words]


@pytest.mark.parametrize(
    ("what", "change"),
    [
        ("weights", lambda folder: tiny.write_target(folder, seed=1)),
        ("config", lambda folder: tiny.write_target(folder, rope_theta=5.0)),
        ("tokenizer", lambda folder: tiny.write_tokenizer(folder, "Hi" + tiny.TEMPLATE)),
    ],
)
def test_text_from_a_model_that_has_since_changed_is_refused(
    train, target_copy, refusal, what, change
):
    change(target_copy)
    assert f"was written with other {what};" in refusal(*train, "--source_model", target_copy)


def test_a_checkpoint_of_other_text_is_not_resumed(retrain, target_copy, tmp_path):
    def trained_head():
        assert main(retrain) == 0
        return (tmp_path / "head/model.safetensors").read_bytes()

    first, origin = trained_head(), tmp_path / "work/text/origin.json"
    tiny.write_target(target_copy, seed=1)
    older = json.loads(origin.read_text())
    del older["weights"], older["config"], older["tokenizer"]  # As earlier versions wrote it.
    origin.write_text(json.dumps(older))
    second = trained_head()
    shutil.rmtree(tmp_path / "work")
    assert first != second == trained_head()


def test_a_checkpoint_from_another_initial_head_is_not_resumed(models, train, tmp_path, caplog):
    initial = shutil.copytree(models.mtp, tmp_path / "initial")
    words = [*train, "--epochs", "0.01", "--initial_head", str(initial)]
    assert main(words) == 0
    tensors = load_file(initial / "model.safetensors")
    formats.save({name: 2 * x for name, x in tensors.items()}, initial / "model.safetensors")
    assert main(words) == 0
    assert "Resuming" not in caplog.text


def test_an_initial_head_of_another_method_is_refused_before_any_text(models, retrain, refusal):
    assert "a draft for dflash, not mtp" in refusal(*retrain, "--initial_head", models.dflash)
    assert not Path(retrain[retrain.index("--work_path") + 1]).exists()


def test_a_block_head_is_scored_at_its_own_size(models):
    assert json.loads((models.dflash / "config.json").read_text())["block_size"] == 3
    assert re.findall(r"^\| (\d) \|", (models.dflash / "README.md").read_text(), re.M) == ["1", "2"]


def test_a_long_prompt_leaves_room_for_its_answer(retrain, tmp_path, refusal):
    (prompts := tmp_path / "prompts.txt").write_text("a" * 1000)
    assert "leaves no room for an answer" in refusal(*retrain, "--prompts", prompts)
    prompts.write_text("a" * 170)
    assert main([*retrain, "--prompts", str(prompts)]) == 0
    assert load_file(tmp_path / "work/text/shard-0000.safetensors")["answering"].any(1).all()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_prompts_as_people_save_them(tmp_path, encoding):
    (tmp_path / "p.txt").write_bytes("Caf\u00e9?\r\n\r\n\tTwo\r\n".encode(encoding))
    assert read_prompts(tmp_path / "p.txt") == ["Caf\u00e9?", "Two"]


def test_saved_states_and_labels_are_the_targets(models):
    shard = load_file(models.target.parent / "work/text/shard-0000.safetensors")
    model, opening = load(models.target).target.model, shard["opening_tokens"].tolist()
    tokens = opening + shard["tokens"][3].tolist()
    logits, states = read(model, tokens, taps=(2, 3, 3, 6))
    # The text may have been written in bf16. A shift by one place would miss by far more.
    states, likeliest = states[len(opening) :], logits[len(opening) :].argmax(-1)
    assert (shard["states"][3].float() - states).norm() < 0.03 * states.norm()
    assert (shard["label_ids"][3, :, 0] == likeliest).float().mean() > 0.9


def test_unrolled_training_sees_what_drafting_sees(tmp_path, backend):
    config = ModelFolder.open(tiny.write_eagle3(tmp_path)).config
    head = Eagle3Head(StoredWeights(Checkpoint.in_folder(tmp_path), CPU), config, tiny.HIDDEN)
    embeddings, states = torch.randn(12, tiny.HIDDEN), torch.randn(12, 3 * tiny.HIDDEN)
    opening = (embeddings[:4], states[:4])
    steps = list(unroll(head, opening, embeddings[None, 4:], states[None, 4:], 3))

    network = Network.of_head(head, Matrix(embeddings), Matrix(torch.eye(tiny.HIDDEN)))
    model = backend.load(network)
    cache = model.new_cache()
    found = model.forward(Pass(range(8), [Segment(cache, 8)], states=states[:8], from_target=True))
    for step, features in enumerate(steps):
        torch.testing.assert_close(found.logits[0], features[0, 3 + step], atol=1e-4, rtol=1e-4)
        found = model.forward(Pass([8 + step], [Segment(cache, 1)], states=found.states[-1:]))


def test_training_blocks_see_what_drafting_sees(models, backend):
    engine = load(models.target, models.dflash, backend=backend)
    text, logits, _ = first_draft(engine, depth=2)
    network, taps = engine.drafter.model.network, engine.drafter.taps
    text = [*text, 1, 2]  # What follows a block must not show in it.
    states = read(engine.target.model, text[:-1], taps=taps).states
    embeddings, head = network.embedding.look_up(torch.arange(tiny.VOCAB)), network.block_head
    last = embeddings[None, text[-5:]]
    steps = draft_blocks(head, states[None], last, embeddings[head.mask_token], steps=2)
    features = torch.stack([each[0, 2 + step] for step, each in enumerate(steps)])
    torch.testing.assert_close(network.output(features), logits, atol=1e-4, rtol=1e-4)
