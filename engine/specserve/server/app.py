"""The routes."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol, TypeVar

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from specserve.errors import RequestError
from specserve.files import Json
from specserve.server.apis.chat import ChatReply, chat_task
from specserve.server.apis.completions import CompletionReply, completion_task
from specserve.server.apis.responses import responses_task
from specserve.server.apis.responses_body import ResponsesBody
from specserve.server.apis.responses_reply import ResponsesReply
from specserve.server.exchange import Exchange
from specserve.server.intake import check_key, read_body
from specserve.server.metrics import EngineCollector
from specserve.server.preparation import Preparer
from specserve.server.refusals import STORES_NOTHING, error_body
from specserve.server.schema import Body, ChatBody, CompletionBody, TokenizeBody
from specserve.server.task import Task
from specserve.server.worker import Worker

AnyBody = TypeVar("AnyBody", bound=Body)
Endpoint = Callable[[Request], Awaitable[Response]]


class Reply(Protocol):
    async def whole(self) -> Json: ...

    def events(self) -> AsyncIterator[str]: ...


class _JsonResponse(JSONResponse):
    # Windows PowerShell 5.1 reads a reply that names no charset as Latin-1.
    media_type = "application/json; charset=utf-8"


def create_app(name: str, worker: Worker, preparer: Preparer, api_key: str | None) -> Starlette:
    routes = _Routes(name, worker, preparer)

    def with_key(method: str, path: str, endpoint: Endpoint) -> Route:
        async def checked(request: Request) -> Response:
            check_key(request, api_key)
            return await endpoint(request)

        return Route(path, checked, methods=[method])

    table = [
        with_key("POST", "/tokenize", routes.tokenize),
        with_key("GET", "/v1/config", routes.config),
        Route("/health", routes.health),
        Route("/v2/health/live", routes.health),
        Route("/v2/health/ready", routes.health),
        Route("/v2/models/{name:path}/ready", routes.model_ready),
        Route("/metrics", routes.metrics),
    ]
    for prefix in ("/v1", "/v3"):
        table += [
            with_key("POST", f"{prefix}/chat/completions", routes.chat),
            with_key("POST", f"{prefix}/completions", routes.completion),
            with_key("POST", f"{prefix}/responses", routes.response),
            with_key("GET", f"{prefix}/models", routes.models),
            with_key("GET", f"{prefix}/models/{{name:path}}", routes.model),
        ]
    refusals = dict.fromkeys((RequestError, HTTPException), _refuse)
    return Starlette(routes=table, exception_handlers=refusals)


class _Routes:
    def __init__(self, name: str, worker: Worker, preparer: Preparer) -> None:
        self._name = name
        self._worker = worker
        self._preparer = preparer
        self._started = int(time.time())
        self._watchers: set[asyncio.Task[None]] = set()
        # Threads of their own, so that no other request waits behind slow schemas.
        self._for_grammars = ThreadPoolExecutor(2)
        self._registry = CollectorRegistry()
        self._registry.register(EngineCollector(worker.engine, preparer.default_plan))

    async def chat(self, request: Request) -> Response:
        return await self._generate(request, ChatBody, chat_task, ChatReply)

    async def completion(self, request: Request) -> Response:
        return await self._generate(request, CompletionBody, completion_task, CompletionReply)

    async def response(self, request: Request) -> Response:
        return await self._generate(request, ResponsesBody, responses_task, ResponsesReply)

    async def tokenize(self, request: Request) -> Response:
        body = await read_body(request, TokenizeBody)
        self._check_name(body.model)
        tokenize, context = self._preparer.tokenize, self._worker.engine.context
        tokens = await asyncio.to_thread(tokenize, body.prompt, body.add_special_tokens)
        return _JsonResponse({"count": len(tokens), "max_model_len": context, "tokens": tokens})

    async def models(self, request: Request) -> Response:
        return _JsonResponse({"object": "list", "data": [self._model_object()]})

    async def model(self, request: Request) -> Response:
        self._check_name(request.path_params["name"])
        return _JsonResponse(self._model_object())

    def _model_object(self) -> Json:
        engine = self._worker.engine
        return {
            "id": self._name,
            "object": "model",
            "created": self._started,
            "owned_by": "specserve",
            "root": engine.target.folder.name,
            "max_model_len": engine.context,
        }

    async def config(self, request: Request) -> Response:
        """OVMS's way to ask whether a model is ready."""
        status = {"error_code": "OK", "error_message": "OK"}
        version = {"version": "1", "state": "AVAILABLE", "status": status}
        return _JsonResponse({self._name: {"model_version_status": [version]}})

    async def health(self, request: Request) -> Response:
        return Response()

    async def model_ready(self, request: Request) -> Response:
        self._check_name(request.path_params["name"])
        return Response()

    async def metrics(self, request: Request) -> Response:
        return Response(generate_latest(self._registry), media_type=CONTENT_TYPE_LATEST)

    def _check_name(self, name: str) -> None:
        if name != self._name:
            message = f"there is no model {name[:200]!r}; this server has {self._name!r}"
            raise RequestError(f"{message}, so send that as model", "model", 404, "model_not_found")

    async def _generate(
        self,
        request: Request,
        shape: type[AnyBody],
        translate: Callable[[AnyBody], Task],
        make_reply: Callable[[AnyBody, Exchange], Reply],
    ) -> Response:
        """Every API takes this path, and supplies its body, its translator and its reply."""
        body = await read_body(request, shape)
        self._check_name(body.model)
        task = translate(body)
        threads = self._for_grammars if task.may_need_grammar else None
        loop = asyncio.get_running_loop()
        prepared = await loop.run_in_executor(threads, self._preparer.prepare, task)
        exchange = Exchange(self._worker, prepared, task.choices)
        watcher = asyncio.create_task(_cancel_on_disconnect(request, exchange))
        self._watchers.add(watcher)  # The loop holds its tasks only weakly.
        watcher.add_done_callback(self._watchers.discard)
        reply = make_reply(body, exchange)
        if body.stream:
            return StreamingResponse(reply.events(), media_type="text/event-stream")
        return _JsonResponse(await reply.whole())


async def _cancel_on_disconnect(request: Request, exchange: Exchange) -> None:
    """The message also comes once the reply is complete, when cancelling does nothing."""
    while (await request.receive())["type"] != "http.disconnect":
        pass
    exchange.cancel()


async def _refuse(request: Request, error: Exception) -> Response:
    if not isinstance(error, RequestError):
        status = error.status_code if isinstance(error, HTTPException) else 500
        advice = "POST to /v1/chat/completions, /v1/completions or /v1/responses, or GET /v1/models"
        if re.match(r"/v\d/(responses/resp_|conversations)", request.url.path):
            advice = STORES_NOTHING
        message = f"there is no route {request.method} {request.url.path}; {advice}"
        error = RequestError(message, None, status)
    headers = {"Retry-After": "1"} if error.status == 429 else None
    return _JsonResponse(error_body(error), error.status, headers)
