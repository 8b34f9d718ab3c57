"""One HTTP request's generations as the event loop sees them, in a form that suits every API."""

import asyncio
from bisect import bisect_left
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from specserve.decoding.generation import Counts, Generation, Update
from specserve.server.calls import CallPart, CallReader
from specserve.server.preparation import Prepared
from specserve.server.thinking import ThoughtReader
from specserve.server.worker import Worker


@dataclass(frozen=True)
class Piece:
    """An update of one choice, with its text sorted into thought, content and calls."""

    index: int
    update: Update
    thought: str
    content: str
    calls: list[CallPart]
    has_whole_calls: bool


@dataclass(frozen=True)
class Usage:
    """Counts the tokens of all choices."""

    prompt: int
    cached: int
    written: int
    thought: int
    accepted: int
    rejected: int


class _Choice:
    def __init__(self, index: int, prepared: Prepared) -> None:
        self._index = index
        self._thought = ThoughtReader(prepared.thinking)
        self._calls = CallReader(prepared.calls) if prepared.calls else None
        self._offsets: list[int] = []
        self.counts = Counts()  # As of the updates seen. The generation may be further on.

    @property
    def thought_tokens(self) -> int:
        return bisect_left(self._offsets, self._thought.length)

    def read(self, update: Update) -> Piece:
        self.counts = update.counts
        self._offsets += update.offsets
        final = update.finish_reason is not None
        thought, answer = self._thought.read(update.text, final)
        if self._calls is None:
            return Piece(self._index, update, thought, answer, [], False)
        content, calls = self._calls.read(answer, final)
        return Piece(self._index, update, thought, content, calls, self._calls.has_whole_calls)


class Exchange:
    def __init__(self, worker: Worker, prepared: Prepared, choices_per_prompt: int) -> None:
        self.tokenizer = worker.engine.target.folder.tokenizer
        self.requests = prepared.requests
        self.may_call = prepared.calls is not None
        self._loop = asyncio.get_running_loop()
        self._queue: asyncio.Queue[tuple[int, Update]] = asyncio.Queue()
        self._choices_per_prompt = choices_per_prompt
        self._choices = [_Choice(index, prepared) for index in range(len(self.requests))]
        self._generations = [
            Generation(request, self.tokenizer, partial(self._deliver, index))
            for index, request in enumerate(self.requests)
        ]
        worker.submit(self._generations)

    async def pieces(self) -> AsyncIterator[Piece]:
        """Yields one piece for each step, until all choices have finished or one fails."""
        async for index, update in self._updates():
            yield self._choices[index].read(update)

    async def whole(self) -> list[Piece]:
        """Returns one piece for each choice, with all of its reply."""
        totals = [Update() for _ in self._choices]
        async for index, update in self._updates():
            totals[index].extend(update)
        return [choice.read(total) for choice, total in zip(self._choices, totals, strict=True)]

    def usage(self) -> Usage:
        counts, step = [choice.counts for choice in self._choices], self._choices_per_prompt
        return Usage(
            prompt=sum(len(request.prompt) for request in self.requests[::step]),
            cached=sum(each.reused for each in counts[::step]),
            written=sum(each.written for each in counts),
            thought=sum(choice.thought_tokens for choice in self._choices),
            accepted=sum(each.accepted for each in counts),
            rejected=sum(each.drafted - each.accepted for each in counts),
        )

    def cancel(self) -> None:
        for generation in self._generations:
            generation.cancelled = True

    async def _updates(self) -> AsyncIterator[tuple[int, Update]]:
        unfinished = len(self._generations)
        while unfinished:
            index, update = await self._queue.get()
            if update.error:
                self.cancel()
                raise update.error
            unfinished -= update.finish_reason is not None
            yield index, update

    def _deliver(self, index: int, update: Update) -> None:
        with suppress(RuntimeError):  # The loop closes first when the server stops.
            self._loop.call_soon_threadsafe(self._queue.put_nowait, (index, update))
