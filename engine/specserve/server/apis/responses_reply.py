"""A reply in the shape of OpenAI's Responses API: a list of items, whole or as events."""

import json
import time
import uuid
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from itertools import count

from specserve.errors import RequestError
from specserve.files import Json
from specserve.server.apis.responses_body import ResponsesBody
from specserve.server.exchange import Exchange, Piece

ECHOED = {"model", "instructions", "max_output_tokens", "metadata", "reasoning", "text"}
ECHOED |= {"tools", "tool_choice", "parallel_tool_calls", "store", "background"}
# For each type of item: the prefix of its id, and the name of its text in events.
KINDS = {
    "reasoning": ("rs", "reasoning_text"),
    "message": ("msg", "output_text"),
    "function_call": ("fc", "function_call_arguments"),
}


@dataclass
class _Item:
    """One item of the output, with the events that announce, extend and finish it."""

    kind: str
    index: int
    fields: Json
    text: str = ""
    status: str = "in_progress"

    def __post_init__(self) -> None:
        prefix, self._text_name = KINDS[self.kind]
        self._id = f"{prefix}_{uuid.uuid4().hex}"
        self._is_call = self.kind == "function_call"

    def as_json(self) -> Json:
        item = {"id": self._id, "type": self.kind, "status": self.status} | self.fields
        if self._is_call:
            return item | {"arguments": self.text}
        return item | {"content": [] if self.status == "in_progress" else [self._part()]}

    def start(self) -> Iterator[Json]:
        yield self._item_event("added")
        if not self._is_call:
            yield self._event("content_part.added", part=self._part())

    def extend(self, text: str) -> Iterator[Json]:
        self.text += text
        if text:
            yield self._text_event("delta", delta=text)

    def finish(self, status: str) -> Iterator[Json]:
        self.status = status
        if self._is_call:
            yield self._text_event("done", name=self.fields["name"], arguments=self.text)
        else:
            yield self._text_event("done", text=self.text)
            yield self._event("content_part.done", part=self._part())
        yield self._item_event("done")

    def _part(self) -> Json:
        part: Json = {"type": self._text_name, "text": self.text}
        return part | ({"annotations": []} if self.kind == "message" else {})

    def _item_event(self, stage: str) -> Json:
        name = f"response.output_item.{stage}"
        return {"type": name, "output_index": self.index, "item": self.as_json()}

    def _text_event(self, stage: str, **fields: object) -> Json:
        event = self._event(f"{self._text_name}.{stage}", **fields)
        return event | ({"logprobs": []} if self.kind == "message" else {})

    def _event(self, name: str, /, **fields: object) -> Json:
        place: Json = {"item_id": self._id, "output_index": self.index}
        place |= {} if self._is_call else {"content_index": 0}
        return {"type": f"response.{name}"} | place | fields


class ResponsesReply:
    def __init__(self, body: ResponsesBody, exchange: Exchange) -> None:
        self._exchange = exchange
        self._items: list[_Item] = []
        sampling = exchange.requests[0].sampling
        self._fixed = body.model_dump(include=ECHOED, by_alias=True) | {
            "id": f"resp_{uuid.uuid4().hex}",
            "object": "response",
            "created_at": int(time.time()),
            "temperature": sampling.temperature,
            "top_p": sampling.top_p,
        }

    async def whole(self) -> Json:
        (piece,) = await self._exchange.whole()
        *_, last = self._add(piece)
        return dict(last["response"])

    async def events(self) -> AsyncIterator[str]:
        numbers = count()
        async for event in self._events():
            data = json.dumps(event | {"sequence_number": next(numbers)})
            yield f"event: {event['type']}\ndata: {data}\n\n"

    async def _events(self) -> AsyncIterator[Json]:
        yield self._response_event("in_progress") | {"type": "response.created"}
        yield self._response_event("in_progress")
        try:
            async for piece in self._exchange.pieces():
                for event in self._add(piece):
                    yield event
        except RequestError as error:
            code = "server_error" if error.status >= 500 else "invalid_prompt"
            yield self._response_event("failed", {"code": code, "message": str(error)})

    def _add(self, piece: Piece) -> Iterator[Json]:
        finish_reason = piece.update.finish_reason
        if piece.update.thought:
            yield from self._extend("reasoning", {"summary": []}, piece.update.thought)
        # A reply that says nothing still has a message, since clients look for one.
        if piece.content or (finish_reason and not self._items and not piece.calls):
            yield from self._extend("message", {"role": "assistant"}, piece.content)
        for part in piece.calls:
            if part.name:
                yield from self._start("function_call", {"call_id": part.id, "name": part.name})
            yield from self._items[-1].extend(part.arguments)
        if finish_reason:
            last, cut_short = self._items[-1], finish_reason == "length"
            whole = piece.has_whole_calls if last.kind == "function_call" else not cut_short
            yield from last.finish("completed" if whole else "incomplete")
            yield self._response_event("incomplete" if cut_short else "completed")

    def _extend(self, kind: str, fields: Json, text: str) -> Iterator[Json]:
        if not self._items or self._items[-1].kind != kind:
            yield from self._start(kind, fields)
        yield from self._items[-1].extend(text)

    def _start(self, kind: str, fields: Json) -> Iterator[Json]:
        if self._items:
            yield from self._items[-1].finish("completed")
        self._items.append(_Item(kind, len(self._items), fields))
        yield from self._items[-1].start()

    def _response_event(self, status: str, error: Json | None = None) -> Json:
        cut_short = status == "incomplete"
        response = self._fixed | {
            "status": status,
            "error": error,
            "incomplete_details": {"reason": "max_output_tokens"} if cut_short else None,
            "output": [item.as_json() for item in self._items],
            "usage": None if status == "in_progress" else self._usage(),
        }
        return {"type": f"response.{status}", "response": response}

    def _usage(self) -> Json:
        usage = self._exchange.usage()
        return {
            "input_tokens": usage.prompt,
            "input_tokens_details": {"cached_tokens": usage.cached, "cache_write_tokens": 0},
            "output_tokens": usage.written,
            "output_tokens_details": {
                "reasoning_tokens": usage.thought,
                "accepted_prediction_tokens": usage.accepted,
                "rejected_prediction_tokens": usage.rejected,
            },
            "total_tokens": usage.prompt + usage.written,
        }
