"""A request's `prediction` is a source for lookup, whichever drafter is loaded."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from specserve.decoding.settings import Request
from specserve.drafters.plan import Plan
from specserve.drafters.prediction import PREDICTION_PLAN, look_up_prediction
from specserve.sampling.sampler import Draw
from specserve.sampling.settings import Sampling
from tests.engine import tiny
from tests.engine.driving import CHAINED, METHODS, engine_for, load, prepare_chat, prompt, run
from tests.engine.scripted import scripted

SAMPLED = Request(prompt(0), 120, Sampling(1, seed=3))


def predicted(text):
    return {"prediction": {"type": "content", "content": text}}


@pytest.mark.parametrize("method", [None, *METHODS, CHAINED[-1]])
def test_an_edited_reply_is_drafted_and_keeps_its_bits(models, logits_of, method):
    engine = engine_for(models, method)
    (plain,) = run(engine, SAMPLED)
    old = [*plain.output[:40], 1, 2, 3, *plain.output[45:80], *plain.output[90:]]
    plan = engine.drafter.default_plan if method else Plan()
    (alone,) = run(engine, replace(SAMPLED, plan=plan))
    (helped,) = run(
        engine, replace(SAMPLED, plan=plan, prediction=old, prediction_plan=PREDICTION_PLAN)
    )
    assert helped.output == plain.output
    assert logits_of(helped).equal(logits_of(plain))
    assert helped.accepted > max(alone.accepted, 80)
    assert engine.totals.accepted_by["prediction"] > 70


def guesses(given, reply, prediction):
    context = SimpleNamespace(tokens=given + reply, draw=lambda: Draw(Sampling(), len(reply)))
    return look_up_prediction(context, prediction, Plan.chain(2), shortest=2).tokens


def test_which_match_is_followed():
    assert guesses([50], [1], [1, 2, 3, 4]) == [2, 3]  # One token is enough at the start.
    assert guesses([50], [7, 1], [1, 2, 3, 4]) == []
    twice = [9, 1, 2, 3, 3, *[0] * 10, 9, 1, 2, 4, 4]
    assert guesses([50], [8, 1, 2], twice) == [3, 3]
    assert guesses([50], [*[7] * 15, 1, 2], twice) == [4, 4]
    assert guesses([8, 1, 2, 5, 5], [8, 1, 2], twice) == [5, 5]  # The prompt's match is longer.


def test_a_server_with_no_drafter_takes_one_and_can_turn_it_off(models):
    reply = "def area(width: int, height: int):\n    return width * height\n"
    old = [{"type": "text", "text": each} for each in reply.replace(": int", "").partition("(")]
    with scripted(engine_for(models)) as server:
        server.script = reply

        def accepted(**extra):
            messages = [{"role": "user", "content": "Add hints."}]
            whole = server.client.chat.completions.create(
                model="m", messages=messages, **predicted(old), extra_body=extra
            )
            assert whole.choices[0].message.content == reply
            return whole.usage.completion_tokens_details.accepted_prediction_tokens

        assert accepted() > accepted(num_assistant_tokens=1) > 0
        assert accepted(speculate=False) == accepted(num_assistant_tokens=0) == 0


def test_a_prediction_is_cleaned_and_never_refused(tmp_path):
    tiny.write_tokenizer(tiny.write_target(tmp_path), special=["<image>"])
    engine = load(tmp_path)

    def tokens(text):
        return prepare_chat(engine, **predicted(text)).requests[0].prediction

    assert tokens("\ufeffa\r\n<image>b") == engine.target.folder.tokenizer.encode("a\nb")
    assert (tokens(""), len(tokens("x" * 100_000))) == ([], engine.context)
