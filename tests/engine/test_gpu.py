"""The engine on a GPU, against itself on a CPU. All of these are skipped without a GPU."""

import pytest
import torch

from specserve.backends.choice import choose_backend
from specserve.backends.reference import TorchModel
from specserve.cli import main
from specserve.decoding.settings import Request
from specserve.models.formats import DTYPES
from specserve.models.weights import Matrix
from specserve.sampling.noise import gumbel
from specserve.sampling.settings import Sampling
from tests.engine.backends.scenarios import HEADS, SHAPES, exercise, mix_sizes, network
from tests.engine.driving import LEARNED, TREE, engine_for, load, outputs, prompt, run
from tests.engine.serving import serving

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
CPU, GPU = torch.device("cpu"), torch.device("cuda", 0)


@pytest.fixture
def backend():
    return choose_backend("auto", "CUDA")


def assert_close(found, expected, tolerance=1e-4):
    torch.testing.assert_close(found, expected, atol=tolerance, rtol=tolerance, check_device=False)


@pytest.mark.parametrize("weight_format", DTYPES)
@pytest.mark.parametrize(
    ("shape", "head"), [*((shape, None) for shape in SHAPES), *(("odd", head) for head in HEADS)]
)
def test_a_network_gives_the_outputs_of_the_cpu(backend, shape, head, weight_format):
    model = backend.load(network(shape, weight_format, head, GPU))
    expected = exercise(TorchModel(network(shape, weight_format, head)))
    assert_close(exercise(model), expected, 5e-4 if weight_format == "bf16" else 1e-4)


def test_passes_of_all_sizes_give_the_outputs_of_the_cpu(backend):
    found = mix_sizes(backend.load(network("many heads", "fp16", device=GPU)))
    assert_close(found, mix_sizes(TorchModel(network("many heads", "fp16"))))


@pytest.mark.parametrize("weight_format", DTYPES)
@pytest.mark.parametrize("size", [0.01, 1, 1e6])
def test_a_product_keeps_five_digits_and_makes_no_copy_of_the_matrix(weight_format, size):
    torch.manual_seed(0)
    matrix = Matrix(torch.randn(4096, 1024, device=GPU)).converted(weight_format, "matrix")
    x = size * torch.randn(3, 1024, device=GPU)
    expected = x.double() @ matrix.look_up(torch.arange(4096)).double().T
    matrix(x)  # cuBLAS allocates its workspace.
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    assert torch.dist(matrix(x).double(), expected) < 1e-5 * expected.norm()
    assert torch.cuda.max_memory_allocated() - before < matrix.values.nbytes / 2


def test_the_noise_is_that_of_the_cpu():
    keys = [(0, 0), (-7, 3), (2**63, 1000)]
    found = gumbel(keys, 150_000, GPU)
    assert all(row.is_cuda for row in found)
    assert_close(list(found), gumbel(keys, 150_000, CPU), 1e-5)


@pytest.mark.parametrize("method", LEARNED)
def test_a_crowd_with_a_small_cache_gets_the_text_of_the_cpu(models, backend, method):
    requests = [
        Request(prompt(seed % 9, 1 + 11 * seed), 60, Sampling(seed % 2, seed=seed), TREE)
        for seed in range(20)
    ]
    engine = engine_for(models, method, backend=backend, cache_bytes=10**6)
    assert outputs(engine, *requests) == outputs(engine_for(models), *requests)
    assert engine.scheduler.preemptions
    assert engine.totals.reused_tokens


@pytest.mark.parametrize("method", ["eagle3", "mtp", "dflash"])
def test_a_head_trained_on_the_gpu_guesses_about_as_well(models, tmp_path, method):
    command = f"train --method {method} --text_tokens 10000 --epochs 25 --draft_vocab_size 200"
    paths = ["--source_model", models.target, "--work_path", tmp_path / "work"]
    paths += ["--output_path", tmp_path / "head", "--target_device", "CUDA"]
    assert main([*command.split(), *map(str, paths)]) == 0
    requests = [Request(prompt(seed), 50, plan=TREE) for seed in range(20)]
    ours, from_cpu = (
        sum(each.accepted for each in run(load(models.target, head), *requests))
        for head in (tmp_path / "head", getattr(models, method))
    )
    assert ours > from_cpu / 2


def test_an_export_is_served_with_the_replies_of_the_cpu(models, tmp_path):
    words = ["--source_model", models.target, "--draft_source_model", models.mtp]
    assert main(["export", *map(str, words), "--model_repository_path", str(tmp_path / "m")]) == 0
    folder = tmp_path / "m" / models.target.name
    schema = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}
    bodies = [
        {"temperature": 0, "logprobs": True},
        {"temperature": 0.8, "top_p": 0.9, "presence_penalty": 0.5},
        {
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "a", "schema": schema},
            }
        },
    ]
    chat = {"model": "org/tiny", "messages": [{"role": "user", "content": "Hi"}]}
    chat |= {"seed": 1, "max_tokens": 40}
    replies = {}
    for device in ("CPU", "CUDA"):
        with serving(folder, "--draft_model_path", ".", "--target_device", device) as server:
            create = server.client().chat.completions.create
            replies[device] = [create(**chat, **body).choices[0].message.content for body in bodies]
            assert (torch.cuda.get_device_name() in server.log) == (device == "CUDA")
    assert replies["CUDA"] == replies["CPU"]
