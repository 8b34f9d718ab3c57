"""The text that a head learns from."""

import pytest

from specserve.backends.base import Outputs
from specserve.backends.choice import choose_backend
from specserve.training.generate import TextGenerator
from tests.engine.driving import load
from tests.engine.scripted import thinking_model


@pytest.mark.parametrize("opening", ["", "<think>\n"])
def test_half_of_a_reasoning_models_rows_reach_an_answer(tmp_path, monkeypatch, opening):
    folder = thinking_model(tmp_path, opening, special=["<think>", "</think>"])
    target = load(folder, backend=choose_backend("torch")).target
    tokenizer, forward = target.folder.tokenizer, target.model.forward
    colon, start, end, t, a = tokenizer.encode(":<think></think>ta")
    answering = set()

    def think_for_ever(work):
        logits, states = forward(work)
        for row, token in enumerate(work.tokens[: len(logits)]):
            answering.update([row] if token == end else [])
            logits[row, a if row in answering else start if token == colon else t] = 1000
        return Outputs(logits, states)

    monkeypatch.setattr(target.model, "forward", think_for_ever)
    generator = TextGenerator(
        target.model, tokenizer, target.folder.end_tokens, lambda _: "?", (6,)
    )
    shard = generator.generate_shard(rows=4, length=40, seed=0)
    texts = [tokenizer.decode(row.tolist(), False) for row in shard["tokens"]]
    assert ["<think>\n\n</think>\n\naaa" in each for each in texts] == [False, True] * 2
    assert ["ttt" in each for each in texts] == [True, False] * 2
    assert not shard["answering"][shard["tokens"] == end].any()
