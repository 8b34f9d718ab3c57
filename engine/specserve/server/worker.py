"""Runs the engine on one thread, and takes work from the others."""

import logging
import threading
from collections.abc import Sequence

from specserve.decoding.engine import Engine
from specserve.decoding.generation import Generation
from specserve.errors import RequestError
from specserve.models.devices import return_free_memory

log = logging.getLogger(__name__)
IDLE_SECONDS = 0.2  # Signals are not seen during a wait on Windows.


class Worker:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._changed = threading.Condition()
        self._arrivals: list[Generation] = []
        self._unfinished: list[Generation] = []
        self._stopped = False

    def submit(self, generations: Sequence[Generation]) -> None:
        """Takes all of them or none."""
        room = self.engine.limits.max_running + self.engine.limits.max_waiting
        if len(generations) > room:
            problem = f"n asks for {len(generations)} choices; this server holds {room}"
            raise RequestError(f"{problem}, so send a smaller n or fewer prompts", "n")
        with self._changed:
            if self._stopped:
                raise _stopping()
            if len(self._unfinished) + len(generations) > room:
                raise RequestError("the queue is full; try again", None, 429, "queue_full")
            self._arrivals += generations
            self._unfinished += generations
            self._changed.notify()

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify()

    def run(self) -> None:
        scheduler = self.engine.scheduler
        was_busy = False
        while self._take_arrivals():
            left = [each for each in (*scheduler.running, *scheduler.waiting) if each.cancelled]
            self._fail(left, RequestError("the client left", status=499), reusable=True)
            if is_busy := bool(scheduler.running or scheduler.waiting):
                self._step()
            elif was_busy:  # Only after a whole idle wait, so never between hurried requests.
                return_free_memory()
            was_busy = is_busy
        self._fail([*scheduler.running, *scheduler.waiting], _stopping())

    def _take_arrivals(self) -> bool:
        with self._changed:
            self._unfinished = [each for each in self._unfinished if not each.finish_reason]
            if not self._unfinished and not self._stopped:
                self._changed.wait(IDLE_SECONDS)
            self.engine.scheduler.waiting += self._arrivals
            self._arrivals = []
            return not self._stopped

    def _step(self) -> None:
        try:
            self.engine.step()
        except Exception as error:  # Out of memory, say: the server outlives the batch.
            log.exception("A step failed")
            failure = RequestError(f"decoding failed: {error}", status=500)
            scheduler = self.engine.scheduler
            self._fail(list(scheduler.running) or list(scheduler.waiting)[:1], failure)

    def _fail(
        self, generations: list[Generation], error: RequestError, reusable: bool = False
    ) -> None:
        for generation in generations:
            self.engine.scheduler.remove(generation, reusable)
            generation.fail(error)


def _stopping() -> RequestError:
    return RequestError("the server is stopping; try again once it is back", status=503)
