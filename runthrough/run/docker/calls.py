"""One call to Docker's API, in the form in which the filter reads and changes it."""

import json
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qs, quote, unquote, urlencode

Json = dict[str, Any]

REMEMBERED_CHUNKS = 500


class Answer(Exception):
    """Raise this to answer a call without passing it to the daemon."""

    def __init__(self, status: int, document: object) -> None:
        self.status, self.document = status, document


class Refusal(Answer):
    def __init__(self, reason: str, status: int = 403) -> None:
        super().__init__(status, {"message": reason})


@dataclass
class Call:
    method: str
    path: str
    query: dict[str, list[str]]
    headers: dict[str, str]  # by lower-case name
    read_body: Callable[[], bytes]
    body: Json | None = None  # If set, it is sent in place of the client's.
    # Each gets every JSON document of a successful answer, and returns None to drop it.
    rewrites: list[Callable[[Any], Any]] = field(default_factory=list)
    when_over: Callable[[], None] | None = None
    # The end of the daemon's answer. It is kept only for `when_over`.
    heard: deque[bytes] = field(default_factory=lambda: deque(maxlen=REMEMBERED_CHUNKS))

    @classmethod
    def parse(
        cls, method: str, target: str, headers: dict[str, str], read_body: Callable[[], bytes]
    ) -> "Call":
        path, _, query = target.partition("?")
        return cls(
            method, unquote(path), parse_qs(query, keep_blank_values=True), headers, read_body
        )

    @property
    def target(self) -> str:
        query = urlencode(self.query, doseq=True)
        return quote(self.path, safe="/:@") + (f"?{query}" if query else "")

    def finish(self) -> None:
        """Calls `when_over`, at most once."""
        action, self.when_over = self.when_over, None
        if action:
            action()

    def parameter(self, name: str) -> str:
        return self.query.get(name, [""])[0]

    def json(self) -> Json:
        """Returns the body. What the caller changes in it is sent to the daemon."""
        if self.body is None:
            self.body = dict(json.loads(self.read_body() or "{}") or {})
        return self.body

    @property
    def filters(self) -> dict[str, list[str]]:
        """Clients send each filter's values either as a list or as the keys of an object."""
        given = json.loads(self.parameter("filters") or "{}") or {}
        return {name: list(values) for name, values in given.items()}

    @filters.setter
    def filters(self, filters: dict[str, list[str]]) -> None:
        objects = {name: dict.fromkeys(values, True) for name, values in filters.items()}
        self.query["filters"] = [json.dumps(objects)]


def respell(document: Json, *names: str) -> Json:
    """Gives these fields their usual spelling, since the daemon reads them in any case."""
    usual = {name.lower(): name for name in names}
    for key in list(document):
        document[usual.get(key.lower(), key)] = document.pop(key)
    return document
