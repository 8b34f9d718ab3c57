"""Weights are used where they lie, and a bad file gets an error."""

import json
import os
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from specserve.errors import SpecserveError
from specserve.models import formats
from specserve.models.checkpoint import PICKLE_FILE, Checkpoint
from tests.engine import tiny
from tests.engine.driving import load, prompt, read

DOWN = "model.layers.1.mlp.down_proj.weight"


@pytest.fixture
def file(tmp_path):
    return tiny.write_target(tmp_path) / "model.safetensors"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_file_is_mapped_once_read_only_and_its_matrices_are_not_copied(file):
    network = load(file.parent).target.model.network
    maps = Path("/proc/self/maps").read_text().splitlines()
    ((span, permissions, *_),) = (line.split() for line in maps if line.endswith(str(file)))
    start, end = (int(address, 16) for address in span.split("-"))
    assert permissions == "r--s"
    for matrix in (network.embedding, network.output, network.layers[-1].down):
        assert start <= matrix.values.data_ptr() < end


@pytest.mark.skipif(sys.platform == "win32", reason="Windows will not replace a mapped file")
def test_new_weights_under_the_same_name_leave_a_loaded_model_alone(file, backend):
    model = load(file.parent, backend=backend).target.model
    before = read(model, prompt(0)).logits
    formats.save({name: -tensor for name, tensor in load_file(file).items()}, file)
    assert torch.equal(read(model, prompt(0)).logits, before)
    assert not torch.equal(read(load(file.parent).target.model, prompt(0)).logits, before)


def test_tensors_are_those_that_the_library_reads_even_at_odd_addresses(tmp_path):
    dtypes = (*formats.DTYPES.values(), torch.float64, torch.int64, torch.int32, torch.bool)
    tensors = {str(dtype): torch.arange(6).view(2, 3).to(dtype) for dtype in dtypes}
    tensors |= {"empty": torch.empty(0, 2), "scalar": torch.tensor(1.0)}
    save_file(tensors, file := tmp_path / "model.safetensors")
    data = file.read_bytes()
    end = 8 + int.from_bytes(data[:8], "little")
    file.write_bytes((end - 7).to_bytes(8, "little") + data[8:end] + b" " + data[end:])
    found = {name: Checkpoint([file]).view(name) for name in tensors}
    torch.testing.assert_close(found, tensors, atol=0, rtol=0)
    assert all(x.data_ptr() % x.itemsize == 0 for x in found.values())


@pytest.mark.parametrize("form", ["whole", "shards"])
def test_pickled_weights_give_the_same_logits(file, form):
    expected = read(load(file.parent).target.model, prompt(0)).logits
    # Pickles keep strides, and may hold parameters.
    tensors = {k: torch.nn.Parameter(x.t().contiguous().t()) for k, x in load_file(file).items()}
    file.rename(file.with_suffix(".old"))
    names = [f"pytorch_model-{n}.bin" for n in (1, 2)] if form == "shards" else [PICKLE_FILE]
    index = {tensor: names[n % len(names)] for n, tensor in enumerate(tensors)}
    for name in names:
        part = {key: x for key, x in tensors.items() if index[key] == name}
        torch.save(part, file.with_name(name))
    if form == "shards":
        file.with_name(f"{PICKLE_FILE}.index.json").write_text(json.dumps({"weight_map": index}))
    assert torch.equal(read(load(file.parent).target.model, prompt(0)).logits, expected)


def test_a_pickle_runs_no_code(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    torch.save({"fc.weight": MakesFolder()}, tmp_path / PICKLE_FILE)
    with pytest.raises(SpecserveError, match="could run code"):
        Checkpoint.in_folder(tmp_path)
    assert not (tmp_path / "made").exists()


def test_a_pickle_in_the_old_format_is_refused(tmp_path):
    tensors = {"fc.weight": torch.ones(9)}
    torch.save(tensors, tmp_path / PICKLE_FILE, _use_new_zipfile_serialization=False)
    with pytest.raises(SpecserveError, match=r"PyTorch before 1\.6"):
        Checkpoint.in_folder(tmp_path)


@pytest.mark.parametrize("kept", [0, 100, None])
def test_a_pickle_that_is_cut_or_is_not_weights_is_refused(tmp_path, kept):
    torch.save({"epoch": 3, "model": {"fc.weight": torch.ones(9)}}, file := tmp_path / PICKLE_FILE)
    file.write_bytes(file.read_bytes()[:kept])
    with pytest.raises(SpecserveError, match=r"cannot read the pickled weights in \S+ \S"):
        Checkpoint.in_folder(tmp_path)


@pytest.mark.parametrize("kept", [0, 4, 100, -1])
def test_a_truncated_file_is_refused(file, kept):
    file.write_bytes(file.read_bytes()[:kept])
    with pytest.raises(SpecserveError, match="cannot read the weights in"):
        load(file.parent)


def test_a_file_that_is_cut_after_its_header_was_read_is_refused(file):
    checkpoint = Checkpoint([file])
    file.write_bytes(file.read_bytes()[:100])
    with pytest.raises(SpecserveError, match="cut short"):
        checkpoint.view(DOWN)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: x[:-1], "has shape"),
        (lambda x: x.T.contiguous(), "has shape"),
        (lambda x: x.to(torch.int8), f"no tensor {DOWN}_scale"),
        (lambda x: x.to(torch.int16), "is in torch.int16"),
        (lambda x: x.to(torch.float8_e4m3fn), "is in F8_E4M3"),
    ],
)
def test_a_wrong_tensor_is_refused_by_name(file, spoil, message):
    tensors = load_file(file)
    formats.save(tensors | {DOWN: spoil(tensors[DOWN])}, file)
    with pytest.raises(SpecserveError, match=message) as refusal:
        load(file.parent)
    assert DOWN in str(refusal.value)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"vocab_size": 999}, "has shape"),
        ({"num_hidden_layers": 7}, "no tensor model.layers.6"),
        ({"num_key_value_heads": 3}, "must divide"),
        ({"head_dim": 7}, "even head_dim"),
        ({"rms_norm_eps": "small"}, "rms_norm_eps as a number"),
        ({"rms_norm_eps": -1}, "rms_norm_eps as a number above 0"),
        ({"head_dim": 10**12}, "head_dim is above the limit"),
    ],
)
def test_a_config_that_does_not_fit_is_refused(file, changes, message):
    file.with_name("config.json").write_text(json.dumps(tiny.config(**changes)))
    with pytest.raises(SpecserveError, match=message):
        load(file.parent)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("generation_config.json", {"eos_token_id": {"id": 2}}, "must hold token ids"),
        ("generation_config.json", {"eos_token_id": ["2"]}, "must hold token ids, not '2'"),
        ("tokenizer_config.json", {"chat_template": 1}, "must be text"),
        ("tokenizer_config.json", {"eos_token": {}, "chat_template": ["a"]}, "must be text"),
        ("model.safetensors.index.json", {"weight_map": ["a"]}, "weight_map must give"),
        ("model.safetensors.index.json", {"weight_map": {DOWN: ""}}, "weight_map must give"),
    ],
)
def test_a_wrong_file_beside_the_weights_is_refused(file, name, content, message):
    file.rename(file.with_name("shard.safetensors"))
    file.with_name(name).write_text(json.dumps(content))
    with pytest.raises(SpecserveError, match=message):
        _ = load(file.parent).target.folder.end_tokens


@pytest.mark.parametrize("weight_format", formats.DTYPES)
def test_weights_that_give_nan_are_refused(file, backend, weight_format):
    tensors = load_file(file)
    tensors[DOWN][3, 5] = torch.nan
    formats.save(tensors | formats.convert(DOWN, tensors[DOWN], weight_format), file)
    with pytest.raises(SpecserveError, match="NaN: its weights are damaged"):
        load(file.parent, backend=backend)


def test_layers_that_the_config_leaves_out_get_a_warning_but_an_mtp_layer_does_not(file, caplog):
    load(tiny.write_mtp(file.parent, "deepseek"))
    assert "not used" not in caplog.text
    file.with_name("config.json").write_text(json.dumps(tiny.config(num_hidden_layers=4)))
    load(file.parent)
    assert "has 4 layers, but the weights have more" in caplog.text


@pytest.mark.parametrize("offsets", [torch.zeros(3), torch.full((206,), -1)])
def test_a_head_whose_token_table_is_wrong_is_refused(file, offsets):
    head = tiny.write_eagle3(file.parent / "head") / "model.safetensors"
    formats.save(load_file(head) | {"d2t": offsets.long()}, head)
    with pytest.raises(SpecserveError, match="d2t must lead"):
        load(file.parent, head.parent)
