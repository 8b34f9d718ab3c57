"""Our DFlash drafter against optimum-intel's, on the same weights."""

import json
import subprocess
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from specserve.backends.choice import choose_backend
from specserve.exporting.sources import fetch
from specserve.models.tokenizer import Tokenizer
from tests.engine import tiny
from tests.engine.driving import first_draft, load, prompt

SCRIPT = Path(__file__).with_name("dflash_logits.py")
SLIDING = {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 6}


@pytest.fixture(scope="module")
def assert_same_logits(activate):
    python = activate("openvino") / "bin/python"

    def compare(target, head, tokens, masks, scored=slice(None)):
        backends = map(choose_backend, ("native", "torch"))
        drafts = [first_draft(load(target, head, backend=each), tokens, masks) for each in backends]
        words = [python, SCRIPT, target, head, json.dumps(drafts[0][0]), str(masks)]
        theirs = torch.tensor(json.loads(subprocess.check_output(words)))[:, scored]
        for _, ours, _ in drafts:
            torch.testing.assert_close(ours, theirs, atol=2e-3, rtol=0)

    return compare


# optimum-intel lets a mask see its whole block even in a sliding layer, where vLLM must be told to.
@pytest.mark.parametrize(
    "changes", [{}, SLIDING | {"is_causal": False, "use_sliding_window": True}]
)
def test_random_weights(assert_same_logits, tmp_path, changes):
    target = tiny.write_target(tmp_path / "target", "qwen3")
    assert_same_logits(target, tiny.write_dflash(tmp_path / "head", **changes), prompt(0, 70), 15)


def test_the_bundled_head(assert_same_logits):
    target, head = (
        fetch("HuggingFaceTB/SmolLM2-360M-Instruct"),
        fetch("bundled/smollm2-360m-dflash"),
    )
    tokens = Tokenizer(target).encode_chat([{"role": "user", "content": "Why is the sky blue?"}])
    assert_same_logits(target, head, tokens, 3, load_file(head / "model.safetensors")["t2d"])
