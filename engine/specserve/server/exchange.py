"""One HTTP request's generations as the event loop sees them, in a form that suits every API."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from specserve.decoding.generation import Counts, Generation, Update
from specserve.server.calls import CallPart, CallReader
from specserve.server.preparation import Prepared
from specserve.server.worker import Worker


@dataclass(frozen=True)
class Piece:
    """An update of one choice, with its text sorted into content and calls."""

    index: int
    update: Update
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


class Exchange:
    def __init__(self, worker: Worker, prepared: Prepared, choices_per_prompt: int) -> None:
        self.tokenizer = worker.engine.target.folder.tokenizer
        self.requests = prepared.requests
        self.may_call = prepared.calls is not None
        self._loop = asyncio.get_running_loop()
        self._queue: asyncio.Queue[tuple[int, Update]] = asyncio.Queue()
        self._choices_per_prompt = choices_per_prompt
        self._readers = [CallReader(prepared.calls) for _ in self.requests if prepared.calls]
        # As of the updates seen. A generation may be further on.
        self._counts = [Counts() for _ in self.requests]
        self._generations = [
            Generation(request, self.tokenizer, partial(self._deliver, index))
            for index, request in enumerate(self.requests)
        ]
        worker.submit(self._generations)

    async def pieces(self) -> AsyncIterator[Piece]:
        """Yields one piece for each step, until all choices have finished or one fails."""
        async for index, update in self._updates():
            yield self._piece(index, update)

    async def whole(self) -> list[Piece]:
        """Returns one piece for each choice, with all of its reply."""
        totals = [Update() for _ in self.requests]
        async for index, update in self._updates():
            totals[index].extend(update)
        return [self._piece(index, total) for index, total in enumerate(totals)]

    def usage(self) -> Usage:
        counts, step = self._counts, self._choices_per_prompt
        return Usage(
            prompt=sum(len(request.prompt) for request in self.requests[::step]),
            cached=sum(each.reused for each in counts[::step]),
            written=sum(each.written for each in counts),
            thought=sum(each.thought for each in counts),
            accepted=sum(each.accepted for each in counts),
            rejected=sum(each.drafted - each.accepted for each in counts),
        )

    def cancel(self) -> None:
        for generation in self._generations:
            generation.cancelled = True

    def _piece(self, index: int, update: Update) -> Piece:
        self._counts[index] = update.counts
        if not self.may_call:
            return Piece(index, update, update.text, [], False)
        reader = self._readers[index]
        content, calls = reader.read(update.text, final=update.finish_reason is not None)
        return Piece(index, update, content, calls, reader.has_whole_calls)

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
