"""What chat and text completions share: `response_format`, and a reply made of choices."""

import json
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator

from specserve.decoding.generation import Logprob, Step, Update
from specserve.errors import RequestError
from specserve.files import Json
from specserve.server.exchange import Exchange, Piece
from specserve.server.refusals import error_body
from specserve.server.schema import ANY_OBJECT, ChoicesBody, JsonSchema, StreamOptions

LOWEST_LOGPROB = -9999.0  # JSON has no infinity.


def answer_schema(body: ChoicesBody) -> JsonSchema | None:
    if (wanted := body.response_format) is None:
        return None
    given, place = wanted.json_schema, "response_format.json_schema"
    if wanted.type == "json_schema" and given is None:
        raise RequestError(f"{place} is missing; send it with a schema inside", "response_format")
    if wanted.type != "json_schema" and given is not None:
        problem = f"{place} does not go with the type {wanted.type}"
        raise RequestError(f'{problem}; send the type "json_schema"', "response_format")
    return ANY_OBJECT if wanted.type == "json_object" else given


class ChoicesReply(ABC):
    id_prefix: str
    whole_kind: str
    chunk_kind: str

    def __init__(self, body: ChoicesBody, exchange: Exchange) -> None:
        self._body = body
        self._exchange = exchange
        self._id = f"{self.id_prefix}-{uuid.uuid4().hex}"
        self._created = int(time.time())

    async def whole(self) -> Json:
        choices = [self._choice(piece, first=True) for piece in await self._exchange.whole()]
        return self._envelope(choices) | {"usage": self._usage()}

    async def events(self) -> AsyncIterator[str]:
        """One event for each step. The role waits for the first text, so timings are honest."""
        started: set[int] = set()
        options = self._body.stream_options or StreamOptions.model_validate({})
        try:
            async for piece in self._exchange.pieces():
                chunk = self._envelope([self._choice(piece, piece.index not in started)])
                if options.continuous_usage_stats:
                    chunk["usage"] = self._usage()
                elif options.include_usage:
                    chunk["usage"] = None
                yield _event(chunk)
                started.add(piece.index)
        except RequestError as error:
            yield _event(error_body(error))
        else:
            if options.include_usage:
                yield _event(self._envelope([]) | {"usage": self._usage()})
        yield "data: [DONE]\n\n"

    @abstractmethod
    def _content(self, piece: Piece, first: bool) -> Json:
        """Returns the fields of a choice that hold what the model wrote."""

    @abstractmethod
    def _logprobs(self, update: Update) -> Json: ...

    def _envelope(self, choices: list[Json]) -> Json:
        return {
            "id": self._id,
            "object": self.chunk_kind if self._body.stream else self.whole_kind,
            "created": self._created,
            "model": self._body.model,
            "choices": choices,
        }

    def _choice(self, piece: Piece, first: bool) -> Json:
        update, choice = piece.update, {"index": piece.index} | self._content(piece, first)
        if self._body.return_steps:
            choice["steps"] = [self._step(step) for step in update.steps]
        wants_logprobs = self._exchange.requests[piece.index].top_logprobs is not None
        called = update.finish_reason == "stop" and piece.has_whole_calls
        return choice | {
            "logprobs": self._logprobs(update) if wants_logprobs else None,
            "finish_reason": "tool_calls" if called else update.finish_reason,
        }

    def _step(self, step: Step) -> Json:
        kinds = {"accepted": step.accepted, "own": step.own, "rejected": step.rejected}
        spelt = {kind: list(map(self._spelling, tokens)) for kind, tokens in kinds.items()}
        return spelt | ({"source": step.source} if step.source else {})

    def _spelling(self, token: int) -> str:
        return self._exchange.tokenizer.token_bytes(token).decode(errors="backslashreplace")

    def _logprob_entries(self, logprobs: list[Logprob]) -> list[Json]:
        return [
            self._entry(each.token, each.value)
            | {"top_logprobs": [self._entry(*pair) for pair in each.top]}
            for each in logprobs
        ]

    def _entry(self, token: int, value: float) -> Json:
        raw = self._exchange.tokenizer.token_bytes(token)
        text = raw.decode(errors="replace")
        return {"token": text, "logprob": max(LOWEST_LOGPROB, value), "bytes": list(raw)}

    def _usage(self) -> Json:
        usage = self._exchange.usage()
        return {
            "prompt_tokens": usage.prompt,
            "completion_tokens": usage.written,
            "total_tokens": usage.prompt + usage.written,
            "prompt_tokens_details": {"cached_tokens": usage.cached},
            "completion_tokens_details": {
                "reasoning_tokens": usage.thought,
                "accepted_prediction_tokens": usage.accepted,
                "rejected_prediction_tokens": usage.rejected,
            },
        }


def _event(body: Json) -> str:
    return f"data: {json.dumps(body)}\n\n"
