"""Finds the requests that the servers would refuse, before any time is spent on measuring."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from pydantic import ValidationError

from specserve.bench.prompt_files import Prompt
from specserve.errors import RequestError, SpecserveError
from specserve.files import Json
from specserve.models.folder import ModelFolder
from specserve.models.tokenizer import Tokenizer
from specserve.server.apis.chat import as_chat
from specserve.server.call_format import ToolSupport, find_tool_support
from specserve.server.conversation import template_input
from specserve.server.refusals import explain
from specserve.server.schema import ChatBody, CompletionBody

log = logging.getLogger(__name__)


def check_fields(prompts: Sequence[Prompt]) -> None:
    for each in prompts:
        shape = ChatBody if "messages" in each.body else CompletionBody
        try:
            shape.model_validate(each.body | {"model": ""})
        except ValidationError as error:
            raise SpecserveError(f"{each.place}: {explain(error, shape, each.body)}") from error


def fit_to_model(prompts: Sequence[Prompt], model: ModelFolder) -> list[Prompt]:
    """Each with a cap that the context has room for, and in a form that the model takes."""
    tokenizer, context = model.tokenizer, model.config.context
    if not tokenizer.has_chat_template:
        log.info("The model has no chat template, so it continues each prompt as text")
        prompts = [replace(each, body=_as_completion(each.body)) for each in prompts]
    fitted, support = [], find_tool_support(tokenizer)
    for each in prompts:
        try:
            length = len(_tokens(each.body, tokenizer, support))
        except RequestError as error:
            raise SpecserveError(f"{each.place}: {error}") from error
        if length >= context:
            raise SpecserveError(
                f"{each.place}: the request has {length} tokens, and the model's context "
                f"holds {context}; shorten it, or leave it out"
            )
        cap = min(each.body["max_tokens"], context - length)
        fitted.append(replace(each, body=each.body | {"max_tokens": cap}))
    return fitted


def _as_completion(body: Json) -> Json:
    match body:
        case {"messages": [{"role": "user", "content": str(text)}], **settings}:
            return {"prompt": text, **settings}
    return body


def _tokens(body: Json, tokenizer: Tokenizer, support: ToolSupport) -> list[int]:
    if "prompt" in body:
        return tokenizer.encode(body["prompt"])
    chat = as_chat(ChatBody.model_validate(body | {"model": ""}))
    return tokenizer.encode_chat(*template_input(chat, tokenizer, support))
