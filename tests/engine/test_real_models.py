"""SmolLM2-360M-Instruct, and the heads that ship for it."""

import pytest
import torch

from specserve.bench.workload import Workload
from specserve.decoding.engine import Engine
from specserve.decoding.loading import LOADERS
from specserve.decoding.settings import Limits, Request
from specserve.drafters.plan import Plan
from specserve.exporting.sources import fetch
from specserve.models.folder import ModelFolder
from tests.engine.driving import load, outputs, read


@pytest.fixture(scope="module")
def plain():
    return load(fetch("HuggingFaceTB/SmolLM2-360M-Instruct"))


@pytest.fixture(scope="module")
def prompts(plain):
    encode = plain.target.folder.tokenizer.encode_chat
    return [encode([{"role": "user", "content": text}]) for text in Workload(4).prompts()]


@pytest.fixture(scope="module")
def answers(plain, prompts):
    return outputs(plain, *(Request(prompt, 40, plan=Plan()) for prompt in prompts))


def test_tokens_and_logits_match_transformers(plain, prompts):
    transformers, folder = pytest.importorskip("transformers"), plain.target.folder.path
    chat = [{"role": "user", "content": Workload(1).prompts()[0]}]
    expected = transformers.AutoTokenizer.from_pretrained(folder).apply_chat_template(
        chat, add_generation_prompt=True, return_dict=True
    )
    assert prompts[0] == expected["input_ids"]
    with torch.no_grad():
        reference = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        logits = reference(torch.tensor([prompts[0]])).logits[0]
    found = read(plain.target.model, prompts[0]).logits
    torch.testing.assert_close(found, logits, atol=2e-3, rtol=0)


MOST_BYTES = {"eagle3": 45e6, "mtp": 45e6, "dflash": 40e6}


@pytest.mark.parametrize("method", MOST_BYTES)
def test_a_bundled_head_is_small_lossless_and_useful(plain, prompts, answers, method):
    head = ModelFolder.open(fetch(f"bundled/smollm2-360m-{method}"))
    assert sum(file.stat().st_size for file in head.path.iterdir()) <= MOST_BYTES[method]
    drafter = LOADERS[method](head, plain.target)
    engine = Engine(plain.target, drafter, Limits(max_running=1))
    requests = [Request(prompt, 40, plan=drafter.default_plan) for prompt in prompts]
    assert outputs(engine, *requests) == answers
    assert 1 + engine.totals.accepted_at.total() / engine.totals.steps >= 1.4
