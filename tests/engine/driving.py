"""Drives an engine without HTTP."""

import json
import random

import torch

from specserve.backends.base import Pass, Segment
from specserve.backends.choice import choose_backend
from specserve.decoding.generation import Generation
from specserve.decoding.grammar import Constraint
from specserve.decoding.loading import load_engine
from specserve.decoding.settings import Limits, Request
from specserve.decoding.speculation import VLLM_NAMES, choose_speculation
from specserve.drafters.plan import Plan
from specserve.models.folder import ModelFolder
from specserve.sampling.settings import SamplingMode
from specserve.server.apis.chat import chat_task
from specserve.server.preparation import Preparer
from specserve.server.schema import ChatBody

LEARNED = ("fast_draft", "eagle3", "mtp", "dflash")
METHODS = (*LEARNED, "ngram")
CHAINED = tuple(f"ngram+{method}" for method in LEARNED)
CHAIN, TREE = Plan.chain(4), Plan(tokens=10, depth=3, branching=3)
NGRAM = '{"method": "ngram", "prompt_lookup_min": 1, "prompt_lookup_max": 3}'


def load(
    target, draft=None, mode=SamplingMode.FULL, capture=True, backend=None, config=None, **limits
):
    """On the native back end unless told otherwise: a test must not fall back unnoticed."""
    folder = ModelFolder.open(target)
    if draft == "ngram":
        speculation = choose_speculation(folder, None, NGRAM)
    else:
        speculation = choose_speculation(folder, draft and str(draft), config)
    return load_engine(
        folder, speculation, Limits(**limits), backend or choose_backend("native"), mode, capture
    )


def engine_for(models, method=None, **options):
    if method in CHAINED:
        config = {"method": VLLM_NAMES.get(method, method), "prompt_lookup_min": 2}
        draft = getattr(models, method.removeprefix("ngram+"))
        return load(models.target, draft, config=json.dumps(config), **options)
    return load(models.target, getattr(models, method or "", method), **options)


def prepare_chat(engine, **fields):
    body = {"model": "m", "messages": [{"role": "user", "content": "Hello"}]} | fields
    return Preparer(engine).prepare(chat_task(ChatBody.model_validate(body)))


def may_write(engine, request, reply):
    """Whether the request's grammar allows that whole reply."""
    constraint = Constraint(request.grammar, request.end_tokens)
    for token in engine.target.folder.tokenizer.encode(reply):
        if constraint.forbidden_after([])[token]:
            return False
        constraint.advance(token)
    return not constraint.forbidden_after([])[min(request.end_tokens)]


def prompt(seed, length=12):
    return random.Random(seed).choices(range(256), k=length)


def read(model, tokens, cache=None, taps=(), parents=()):
    """The logits and tapped states of every token."""
    segment = Segment(cache or model.new_cache(), len(tokens), len(tokens), parents)
    return model.forward(Pass(tokens, [segment], taps))


def start(engine, request):
    updates = []
    generation = Generation(request, engine.target.folder.tokenizer, updates.append)
    generation.updates = updates
    engine.scheduler.waiting.append(generation)
    return generation


def run(engine, *requests):
    generations = [start(engine, request) for request in requests]
    while engine.scheduler.waiting or engine.scheduler.running:
        engine.step()
    return generations


def first_draft(engine, tokens=None, depth=4):
    """The text after one step, the head's logits for each of its first guesses, and those."""
    generation = start(engine, Request(tokens or prompt(5, 20), 50))
    engine.step()
    model, logits = engine.drafter.model, []
    forward = model.forward

    def recorded(work):
        outputs = forward(work)
        logits.append(outputs.logits.clone())
        return outputs

    model.forward = recorded
    (draft,) = engine.drafter.propose([generation], [Plan.chain(depth)])
    return generation.tokens, torch.cat(logits), draft.tokens


def outputs(engine, *requests):
    return [generation.output for generation in run(engine, *requests)]


def text(generation):
    return "".join(update.text for update in generation.updates)
