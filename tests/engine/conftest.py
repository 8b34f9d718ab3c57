import shutil
from collections import defaultdict
from types import SimpleNamespace

import pytest

pytest.importorskip("torch", reason="the engine extra is not installed")

import torch

from specserve.backends.choice import choose_backend
from specserve.cli import main
from specserve.decoding.generation import Generation
from tests.engine import tiny

# On matrices this small, threads only wait for each other.
torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def own_weight_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SPECSERVE_CACHE", str(tmp_path / "weight-cache"))


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """A target, and a draft for each method that is right often enough to be accepted."""
    root = tmp_path_factory.mktemp("models")
    target = tiny.write_target(root / "target")
    for method in ("eagle3", "mtp", "dflash"):
        command = f"train --method {method} --text_tokens 10000 --epochs 25 --draft_vocab_size 200"
        paths = ["--source_model", target, "--work_path", root / "work", "--output_path"]
        assert main([*command.split(), *map(str, [*paths, root / method])]) == 0
    return SimpleNamespace(
        target=target,
        fast_draft=tiny.write_fast_draft(root / "fast_draft", target),
        eagle3=root / "eagle3",
        mtp=root / "mtp",
        dflash=root / "dflash",
    )


@pytest.fixture(params=["native", "torch"])
def backend(request):
    return choose_backend(request.param)


@pytest.fixture
def logits_of(monkeypatch):
    """For each generation, the logits that its tokens were drawn from."""
    seen, append = defaultdict(list), Generation.append

    def recorded(generation, token, logits):
        seen[generation].append(logits.clone())
        append(generation, token, logits)

    monkeypatch.setattr(Generation, "append", recorded)
    return lambda generation: torch.stack(seen[generation])


@pytest.fixture
def target_copy(models, tmp_path):
    return shutil.copytree(models.target, tmp_path / "target")


@pytest.fixture
def refusal(capsys):
    """Runs a command that must fail with one line, and returns the line."""

    def run(*words):
        assert main([str(word) for word in words]) == 1
        lines = capsys.readouterr().err.splitlines()
        assert lines[-1].startswith("specserve: error: ")
        assert not any("Traceback" in line for line in lines)
        return lines[-1]

    return run
