"""Which method a draft is for, and whether it fits, told from files that the tests write."""

import json
from pathlib import Path
from tempfile import mkdtemp

import pytest

from runthrough.models.drafts import has_mtp_layer, method_of, misfit
from runthrough.models.files import ModelFolder
from tests.runthrough.asking.hubs import decoder, eagle3, safetensors

HEADS = Path(__file__).parents[3] / "engine" / "specserve" / "heads"
PICKLED = {"pytorch_model.bin": b""}
SPECULATORS = {
    "speculators_model_type": "eagle3",
    "target_hidden_size": None,
    "transformer_layer_config": {"hidden_size": 2048, "vocab_size": 128256},
}


@pytest.fixture
def model(tmp_path):
    def write(files):
        folder = Path(mkdtemp(dir=tmp_path))
        for name, data in files.items():
            (folder / name).write_bytes(data if type(data) is bytes else json.dumps(data).encode())
        return ModelFolder("acme/model", folder)

    return write


def pickled(files):
    return {"config.json": files["config.json"]} | PICKLED


def with_fc(shape, **changes):
    return decoder(**changes) | {"model.safetensors": safetensors({"fc.weight": shape})}


@pytest.mark.parametrize(
    ("files", "method"),
    [
        (decoder(), "fast_draft"),
        (decoder(["mtp.fc.weight"]), "fast_draft"),
        (eagle3(), "eagle3"),
        (pickled(eagle3()), "eagle3"),
        ({"config.json": SPECULATORS}, "eagle3"),
        (with_fc([64, 128], num_hidden_layers=1), "eagle"),
        (decoder(architectures=["DFlashDraftModel"]), "dflash"),
        (decoder(["pre_projection.weight"], num_hidden_layers=4), None),
        (pickled(decoder(num_hidden_layers=1)), None),
        ({"model.gguf": b""}, None),
    ],
)
def test_the_files_tell_the_method(model, files, method):
    assert method_of(model(files)) == method


@pytest.mark.parametrize("method", ["eagle3", "mtp", "dflash"])
def test_a_bundled_head_fits_only_its_own_size(model, method):
    head = ModelFolder("head", HEADS / f"smollm2-360m-{method}")
    assert method_of(head) == method
    assert misfit(model(decoder(hidden_size=960, vocab_size=49152)), head) is None
    assert "size 960" in misfit(model(decoder(hidden_size=576, vocab_size=49152)), head)


@pytest.mark.parametrize(
    ("draft", "reason"),
    [
        (eagle3(2048), "size 2048, and the target's have 4096"),
        (pickled(eagle3(2048)), "size 2048"),
        ({"config.json": SPECULATORS}, "size 2048"),
        (eagle3(target_hidden_size=8192), "size 8192"),
        (decoder(architectures=["AssistantForCausalLM"], backbone_hidden_size=64), "size 64"),
        (eagle3(vocab_size=151936), "151936 tokens"),
        (eagle3(eagle_config={"eagle_aux_hidden_state_layer_ids": [1, 20, 44]}), "layer 44"),
        (decoder(words="xyz"), "other ids to 100"),
    ],
)
def test_a_misfit_is_explained(model, draft, reason):
    assert reason in misfit(model(decoder()), model(draft))


@pytest.mark.parametrize(
    "draft",
    [
        eagle3(),
        eagle3(vocab_size=128512),
        eagle3(2048, reads=4096),
        eagle3(2048, target_hidden_size=4096),
        decoder(hidden_size=512, vocab_size=128000),
    ],
)
def test_padding_and_a_narrower_draft_fit(model, draft):
    nested = {"hidden_size": 1152, "text_config": decoder()["config.json"]}
    assert misfit(model(decoder() | {"config.json": nested}), model(draft)) is None


@pytest.mark.parametrize(
    ("files", "has"),
    [
        (decoder(), False),
        (decoder(num_nextn_predict_layers=1), False),
        (pickled(decoder()), False),
        (decoder(["model.layers.32.eh_proj.weight"]), True),
        (decoder(["mtp.fc.weight"]), True),
        (decoder(["model.layers.32.input_layernorm.weight"]), None),
        (decoder() | {f"{n}.safetensors": b"" for n in range(9)}, None),
        (pickled(decoder(num_nextn_predict_layers=1)), None),
        ({"model.gguf": b""}, None),
    ],
)
def test_the_tensors_tell_whether_there_is_an_mtp_layer(model, files, has):
    assert has_mtp_layer(model(files)) is has


def test_a_pickled_head_of_one_layer_is_judged_by_its_use(model):
    target, head = model(decoder()), model(pickled(decoder(num_hidden_layers=1, hidden_size=64)))
    assert "size 64" in misfit(target, head, "eagle")
    assert misfit(target, head, "fast_draft") is None
