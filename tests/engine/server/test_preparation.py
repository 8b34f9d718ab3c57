"""Where a request's settings come from, and which are refused."""

import json

import pytest

from specserve.decoding.costs import Costs
from specserve.drafters.plan import Plan
from specserve.errors import RequestError, SpecserveError
from specserve.sampling.settings import SamplingMode
from specserve.server.apis.completions import completion_task
from specserve.server.preparation import Preparer
from specserve.server.schema import CompletionBody
from tests.engine import tiny
from tests.engine.driving import engine_for, load, prepare_chat

COUNT, THRESHOLD = "num_assistant_tokens", "assistant_confidence_threshold"
TREE = {"tree_depth": 2, "branching_factor": 3, COUNT: 6}


def translate(engine, deployed_count=None, **fields):
    body = CompletionBody.model_validate({"model": "m", "prompt": "a"} | fields)
    return Preparer(engine, deployed_count).prepare(completion_task(body)).requests[0]


def with_defaults(folder, draft, defaults, **options):
    (folder / "generation_config.json").write_text(json.dumps(defaults))
    return load(folder, draft, **options)


@pytest.mark.parametrize(
    ("defaults", "deployed", "fields", "plan"),
    [
        ({COUNT: 7}, None, {}, Plan.chain(7)),
        ({COUNT: 7}, None, {COUNT: None}, Plan.chain(7)),
        ({COUNT: 7}, 2, {}, Plan.chain(2)),
        ({COUNT: 7}, 2, {COUNT: 3}, Plan.chain(3)),
        ({COUNT: 7}, None, {THRESHOLD: 0.4}, Plan.chain(16, 0.4)),
        ({THRESHOLD: 0.4}, None, {COUNT: 3}, Plan.chain(3)),
        (TREE, None, {}, Plan(6, 2, 3)),
        (TREE, None, {COUNT: 0}, Plan()),
        (TREE, None, {"tree_depth": 0}, Plan.chain(6)),
        ({}, None, {"tree_depth": 3}, Plan(7, 3, 4)),
        ({}, 1, {"tree_depth": 3}, Plan(7, 3, 4)),
    ],
)
def test_the_request_beats_the_deployment_which_beats_the_model(
    models, target_copy, defaults, deployed, fields, plan
):
    engine = with_defaults(target_copy, models.eagle3, defaults)
    assert translate(engine, deployed, **fields).plan == plan


def test_sampling_defaults_and_drafting_defaults_without_a_draft(target_copy):
    engine = with_defaults(target_copy, None, {"temperature": 0.6, "top_k": 20} | TREE)
    request = translate(engine, top_k=-1)
    assert (request.sampling.temperature, request.sampling.top_k, request.plan) == (0.6, 0, Plan())


def test_a_bad_default_is_named_at_start_up(target_copy):
    with pytest.raises(SpecserveError, match=r"generation_config\.json: top_p"):
        Preparer(with_defaults(target_copy, None, {"top_p": 7}))


@pytest.mark.parametrize(
    ("method", "fields", "message"),
    [
        ("fast_draft", {COUNT: 0}, "at least 1 with a fast draft"),
        (None, {COUNT: 3}, "no draft loaded"),
        ("ngram", {"tree_depth": 2}, "needs a draft model"),
        ("ngram", {THRESHOLD: 0.5}, "needs a draft model"),
    ],
)
def test_what_a_method_refuses(models, method, fields, message):
    with pytest.raises(RequestError, match=message) as refused:
        translate(engine_for(models, method), **fields)
    assert (refused.value.status, refused.value.field) == (400, next(iter(fields)))


@pytest.mark.parametrize("method", ["eagle3", "mtp", "ngram", None])
def test_zero_is_off(models, method):
    assert translate(engine_for(models, method), **{COUNT: 0}).plan == Plan()


@pytest.mark.parametrize("mode", SamplingMode)
def test_a_filter_that_the_mode_dropped_is_refused(models, mode):
    engine, refused = engine_for(models, mode=mode), set()
    for fields in ({"top_k": 5}, {"top_p": 0.5}, {"top_k": -1, "top_p": 1, "min_p": 0.1}):
        try:
            translate(engine, **fields)
        except RequestError as error:
            refused.add(error.field)
    assert refused == {f"top_{letter}" for letter in "kp" if f"TOP{letter.upper()}" in mode}


def test_a_dropped_filter_in_the_models_defaults_is_not_ignored(target_copy):
    engine = with_defaults(target_copy, None, {"top_p": 0.8}, mode=SamplingMode.NO_TOPP)
    with pytest.raises(RequestError, match="from generation_config"):
        translate(engine)
    assert translate(engine, temperature=0).sampling.greedy


def test_a_seeded_request_does_not_adapt_to_timings_or_load(models):
    engine = engine_for(models, "eagle3")
    seeded = translate(engine, seed=1).plan
    engine.costs = Costs((0.2, 0.5), draft_pass=0.5)
    assert translate(engine, seed=1).plan == seeded
    assert (seeded.adaptive, translate(engine).plan.adaptive) == (False, True)


@pytest.mark.parametrize(
    ("later_system", "expected"),
    [
        ("{{ m.content }};", "A;B;Hi;C;"),
        ("", "A\n\nB\n\nC;Hi;"),
        ("{{ raise_exception('It must come first.') }}", "A\n\nB\n\nC;Hi;"),
    ],
)
def test_every_system_message_reaches_the_model(tmp_path, later_system, expected):
    template = (
        "{% for m in messages %}{% if m.role == 'system' and not loop.first %}"
        + later_system
        + "{% else %}{{ m.content }};{% endif %}{% endfor %}"
    )
    tiny.write_tokenizer(tiny.write_target(tmp_path), template)
    engine = load(tmp_path)
    turns = [("system", "A"), ("developer", "B"), ("user", "Hi"), ("developer", "C")]
    messages = [{"role": role, "content": text} for role, text in turns]
    (request,) = prepare_chat(engine, messages=messages).requests
    assert engine.target.folder.tokenizer.decode(request.prompt) == expected
