"""Replies in OpenAI's shapes, whole or as a stream of events."""

import json
import time
import uuid
from collections import Counter
from collections.abc import AsyncIterator

from specserve.decoding.generation import Counts, Logprob, Step, Update
from specserve.errors import RequestError
from specserve.files import Json
from specserve.models.tokenizer import Tokenizer
from specserve.server.calls import AllowedCalls, CallReader
from specserve.server.exchange import Exchange
from specserve.server.schema import Body, ChatBody, StreamOptions

ERROR_TYPES = {401: "authentication_error", 429: "rate_limit_error"}
LOWEST_LOGPROB = -9999.0  # JSON has no infinity.


def error_body(error: RequestError) -> Json:
    usual = "server_error" if error.status >= 500 else "invalid_request_error"
    details = {"message": str(error), "type": ERROR_TYPES.get(error.status, usual)}
    return {"error": details | {"param": error.field, "code": error.code}}


class Reply:
    def __init__(
        self,
        body: Body,
        exchange: Exchange,
        tokenizer: Tokenizer,
        calls: AllowedCalls | None = None,
    ) -> None:
        self._body = body
        self._exchange = exchange
        self._tokenizer = tokenizer
        self._chat = isinstance(body, ChatBody)
        self._id = f"{'chatcmpl' if self._chat else 'cmpl'}-{uuid.uuid4().hex}"
        self._created = int(time.time())
        self._offsets: Counter[int] = Counter()
        self._readers = [CallReader(calls) if calls else None for _ in exchange.generations]
        # As of the updates seen. The generations themselves may be further on.
        self._counts = [Counts() for _ in exchange.generations]

    async def whole(self) -> Json:
        totals = [Update() for _ in self._exchange.generations]
        async for index, update in self._exchange.updates():
            self._counts[index] = update.counts
            totals[index].text += update.text
            totals[index].logprobs += update.logprobs
            totals[index].steps += update.steps
            totals[index].finish_reason = update.finish_reason
        choices = [self._choice(index, total, first=True) for index, total in enumerate(totals)]
        return self._envelope(choices) | {"usage": self._usage()}

    async def events(self) -> AsyncIterator[str]:
        """One event for each step. The role waits for the first text, so timings are honest."""
        started: set[int] = set()
        options = self._body.stream_options or StreamOptions.model_validate({})
        try:
            async for index, update in self._exchange.updates():
                self._counts[index] = update.counts
                chunk = self._envelope([self._choice(index, update, index not in started)])
                if options.continuous_usage_stats:
                    chunk["usage"] = self._usage()
                elif options.include_usage:
                    chunk["usage"] = None
                yield _event(chunk)
                started.add(index)
        except RequestError as error:
            yield _event(error_body(error))
        else:
            if options.include_usage:
                yield _event(self._envelope([]) | {"usage": self._usage()})
        yield "data: [DONE]\n\n"

    def _envelope(self, choices: list[Json]) -> Json:
        chat_kind = "chat.completion.chunk" if self._body.stream else "chat.completion"
        return {
            "id": self._id,
            "object": chat_kind if self._chat else "text_completion",
            "created": self._created,
            "model": self._body.model,
            "choices": choices,
        }

    def _choice(self, index: int, update: Update, first: bool) -> Json:
        content: Json = {"text": update.text}
        if self._chat:
            message = ({"role": "assistant"} if first else {}) | self._message(index, update)
            content = {"delta" if self._body.stream else "message": message}
        logprobs = None
        if self._exchange.generations[index].request.top_logprobs is not None:
            found = update.logprobs
            logprobs = (
                self._chat_logprobs(found) if self._chat else self._text_logprobs(index, found)
            )
        ending = {"logprobs": logprobs, "finish_reason": update.finish_reason}
        reader = self._readers[index]
        if update.finish_reason == "stop" and reader and reader.has_whole_calls:
            ending["finish_reason"] = "tool_calls"
        if self._body.return_steps:
            content["steps"] = [self._step(step) for step in update.steps]
        return {"index": index} | content | ending

    def _message(self, index: int, update: Update) -> Json:
        if (reader := self._readers[index]) is None:
            return {"content": update.text}
        text, calls = reader.read(update.text, final=update.finish_reason is not None)
        if not self._body.stream:
            calls = [{key: call[key] for key in ("id", "type", "function")} for call in calls]
        if calls:
            return {"content": text or None, "tool_calls": calls}
        return {"content": text or None if self._body.stream else text}

    def _step(self, step: Step) -> Json:
        kinds = {"accepted": step.accepted, "own": step.own, "rejected": step.rejected}
        spelt = {kind: list(map(self._spelling, tokens)) for kind, tokens in kinds.items()}
        return spelt | ({"source": step.source} if step.source else {})

    def _spelling(self, token: int) -> str:
        return self._tokenizer.token_bytes(token).decode(errors="backslashreplace")

    def _chat_logprobs(self, logprobs: list[Logprob]) -> Json:
        return {
            "content": [
                self._entry(each.token, each.value)
                | {"top_logprobs": [self._entry(*pair) for pair in each.top]}
                for each in logprobs
            ]
        }

    def _text_logprobs(self, index: int, logprobs: list[Logprob]) -> Json:
        entries, offsets = self._chat_logprobs(logprobs)["content"], []
        for entry in entries:
            offsets.append(self._offsets[index])
            self._offsets[index] += len(entry["token"])
        return {
            "tokens": [entry["token"] for entry in entries],
            "token_logprobs": [entry["logprob"] for entry in entries],
            "top_logprobs": [
                {top["token"]: top["logprob"] for top in entry["top_logprobs"]} for entry in entries
            ],
            "text_offset": offsets,
        }

    def _entry(self, token: int, value: float) -> Json:
        raw = self._tokenizer.token_bytes(token)
        text = raw.decode(errors="replace")
        return {"token": text, "logprob": max(LOWEST_LOGPROB, value), "bytes": list(raw)}

    def _usage(self) -> Json:
        counts, n = self._counts, self._body.n
        prompt = sum(len(each.request.prompt) for each in self._exchange.generations[::n])
        completion = sum(each.written for each in counts)
        accepted = sum(each.accepted for each in counts)
        return {
            "prompt_tokens": prompt,
            "completion_tokens": completion,
            "total_tokens": prompt + completion,
            "prompt_tokens_details": {"cached_tokens": sum(each.reused for each in counts[::n])},
            "completion_tokens_details": {
                "accepted_prediction_tokens": accepted,
                "rejected_prediction_tokens": sum(each.drafted for each in counts) - accepted,
            },
        }


def _event(body: Json) -> str:
    return f"data: {json.dumps(body)}\n\n"
