"""Carrying one HTTP request to the daemon, and its answer back.

Each connection carries one request, so nothing that follows on it can get past the filter.
"""

import json
import socket
import threading
from collections.abc import Iterator
from contextlib import closing, suppress
from http import HTTPStatus
from typing import Any, Protocol

import h11
from docker.errors import DockerException

from runthrough.run.docker.calls import Answer, Call, Refusal
from runthrough.run.docker.daemon import Stream

CHUNK_BYTES = 1 << 16
MAX_HEAD_BYTES = 1 << 20  # A build's arguments and logins are in the head.
_FRAMING = ("content-length", "transfer-encoding")
# Without `Accept`, a stream of JSON always comes as one document on each line.
_NOT_PASSED_ON = ("connection", "expect", "accept", "accept-encoding")
# A body or a filter of the wrong shape raises one of these where it is read.
_MALFORMED = (ValueError, TypeError, AttributeError, KeyError)


class Gate(Protocol):
    """What the relay asks of the filter."""

    def admit(self, call: Call) -> Stream:
        """Changes the call and returns a connection to the daemon, or raises an `Answer`."""

    def present(self, document: Any) -> Any:
        """Returns any JSON of the daemon's, even an error, as the page should see it."""


class Relay:
    def __init__(self, client: Stream, gate: Gate) -> None:
        self._gate = gate
        self._client = _Peer(client, h11.SERVER)
        self._daemon: _Peer | None = None
        self._is_answering = False

    def serve(self) -> None:
        with suppress(OSError, ValueError, h11.ProtocolError):  # Either side may hang up.
            if isinstance(request := self._client.next_event(), h11.Request):
                method, target = request.method.decode(), request.target.decode()
                call = Call.parse(method, target, _headers_of(request), self._read_body)
                try:
                    stream = self._admit(call)
                except Answer as answer:
                    self._give(answer, call)
                else:
                    with closing(stream):
                        self._exchange(call, _Peer(stream, h11.CLIENT))
        hang_up(self._client.stream)

    def cancel(self) -> None:
        """Ends a stream at once. A call that is not yet answered may still finish."""
        hang_up(self._client.stream)
        if self._daemon:
            hang_up(self._daemon.stream, socket.SHUT_RDWR if self._is_answering else socket.SHUT_WR)

    def _admit(self, call: Call) -> Stream:
        try:
            return self._gate.admit(call)
        except (DockerException, OSError) as error:
            raise Refusal(f"runthrough could not pass the request on: {error}", 500) from error
        except _MALFORMED as error:
            raise Refusal(f"runthrough cannot read the request: {error!r}", 400) from error

    def _read_body(self) -> bytes:
        return b"".join(self._client.body())

    def _give(self, answer: Answer, call: Call) -> None:
        for _ in self._client.body():  # A client that is still sending would miss the answer.
            pass
        body = _encode(answer.document)
        headers = {"content-type": "application/json", "content-length": str(len(body))}
        self._send_head(answer.status, headers)
        self._client.send(h11.Data(b"" if call.method == "HEAD" else body), h11.EndOfMessage())

    def _exchange(self, call: Call, daemon: "_Peer") -> None:
        self._daemon = daemon
        try:
            self._send_request(call, daemon)
            response = daemon.next_event()
            assert isinstance(response, h11.Response | h11.InformationalResponse)
            self._is_answering = True
            headers = _headers_of(response)
            if response.status_code == HTTPStatus.NO_CONTENT:
                call.finish()  # The client goes on as soon as it has the head.
            kind = headers.get("content-type", "")
            is_taken_over = response.status_code == HTTPStatus.SWITCHING_PROTOCOLS or (
                kind.endswith("-stream") and not any(name in headers for name in _FRAMING)
            )
            threading.Thread(target=self._follow, args=(daemon, is_taken_over), daemon=True).start()
            if "json" in kind and call.method != "HEAD":
                self._send_documents(call, daemon, response.status_code, headers)
            else:
                self._send_bytes(call, daemon)
        finally:
            call.finish()
        if self._client.http.our_state is h11.SEND_BODY:
            self._client.send(h11.EndOfMessage())

    def _send_request(self, call: Call, daemon: "_Peer") -> None:
        headers = _without(call.headers, _NOT_PASSED_ON)
        headers["connection"] = "Upgrade" if "upgrade" in headers else "close"
        headers.setdefault("host", "docker")
        body = self._client.body()
        if call.body is not None:
            self._read_body()
            body = iter([data := json.dumps(call.body).encode()])
            headers = _without(headers, _FRAMING) | {"content-length": str(len(data))}
            headers["content-type"] = "application/json"
        daemon.send(h11.Request(method=call.method, target=call.target, headers=_pairs(headers)))
        for chunk in body:
            with suppress(OSError, h11.LocalProtocolError):  # The daemon has answered early.
                daemon.send(h11.Data(chunk))
        with suppress(OSError, h11.LocalProtocolError):
            daemon.send(h11.EndOfMessage())

    def _follow(self, daemon: "_Peer", is_taken_over: bool) -> None:
        """Passes on a terminal's input, and tells the daemon when the client has no more."""
        with suppress(OSError, ValueError):
            for chunk in self._client.rest():
                if is_taken_over:
                    daemon.stream.sendall(chunk)
        hang_up(daemon.stream, socket.SHUT_WR)

    def _send_bytes(self, call: Call, daemon: "_Peer") -> None:
        self._client.stream.sendall(daemon.head())
        for chunk in daemon.rest():
            if call.when_over:
                call.heard.append(chunk)
            self._client.stream.sendall(chunk)

    def _send_documents(
        self, call: Call, daemon: "_Peer", status: int, headers: dict[str, str]
    ) -> None:
        self._send_head(status, _without(headers, (*_FRAMING, "connection")))
        rewrites = call.rewrites if status < HTTPStatus.MULTIPLE_CHOICES else []
        for line in _lines(daemon.body()):
            if call.when_over:
                call.heard.append(line)
            document = json.loads(line)
            if all((document := rewrite(document)) is not None for rewrite in rewrites):
                self._client.send(h11.Data(_encode(self._gate.present(document))))

    def _send_head(self, status: int, headers: dict[str, str]) -> None:
        pairs = _pairs(headers | {"connection": "close"})
        reason = HTTPStatus(status).phrase
        self._client.send(h11.Response(status_code=status, headers=pairs, reason=reason))


class _Peer:
    """One side of the relay."""

    def __init__(self, stream: Stream, role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        self.stream = stream
        self.http = h11.Connection(role, MAX_HEAD_BYTES)
        self._received = b""  # up to the end of the head, and perhaps a little more

    def send(self, *events: h11.Event) -> None:
        for event in events:
            self.stream.sendall(self.http.send(event) or b"")

    def next_event(self) -> object:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            data = self.stream.recv(CHUNK_BYTES)
            if self.http.their_state is h11.SEND_RESPONSE:
                self._received += data
            self.http.receive_data(data)
        return event

    def head(self) -> bytes:
        """Returns the head of the response that was just read, as it came."""
        return self._received.removesuffix(self.http.trailing_data[0])

    def body(self) -> Iterator[bytes]:
        if self.http.they_are_waiting_for_100_continue:
            self.send(h11.InformationalResponse(status_code=100, headers=[]))
        while self.http.their_state is h11.SEND_BODY:
            if isinstance(event := self.next_event(), h11.Data):
                yield bytes(event.data)

    def rest(self) -> Iterator[bytes]:
        """Yields all that has not been read as HTTP, until the connection ends."""
        yield self.http.trailing_data[0]
        yield from iter(lambda: self.stream.recv(CHUNK_BYTES), b"")


def hang_up(stream: Stream, how: int = socket.SHUT_RDWR) -> None:
    with suppress(OSError):
        stream.shutdown(how)


def _lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from filter(bytes.strip, lines)
    if rest.strip():
        yield rest


def _encode(document: object) -> bytes:
    """Writes JSON as compactly as the daemon does, since a page may show it."""
    return json.dumps(document, separators=(",", ":"), ensure_ascii=False).encode() + b"\n"


def _headers_of(message: h11.Request | h11.Response | h11.InformationalResponse) -> dict[str, str]:
    """Joins a repeated header's values with a line break, which no value can hold."""
    headers: dict[str, list[str]] = {}
    for name, value in message.headers:
        headers.setdefault(name.decode(), []).append(value.decode("latin-1"))
    return {name: "\n".join(values) for name, values in headers.items()}


def _pairs(headers: dict[str, str]) -> list[tuple[bytes, bytes]]:
    return [
        (name.title().encode(), value)
        for name, values in headers.items()
        for value in values.encode("latin-1").split(b"\n")
    ]


def _without(headers: dict[str, str], names: tuple[str, ...]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name not in names}
