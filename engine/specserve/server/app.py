"""The routes."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol, TypeVar

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from starlette.exceptions import HTTPException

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


class Reply(Protocol):
    async def whole(self) -> Json: ...

    def events(self) -> AsyncIterator[str]: ...


class _JsonResponse(JSONResponse):
    # Windows PowerShell 5.1 reads a reply that names no charset as Latin-1.
    media_type = "application/json; charset=utf-8"


def create_app(name: str, worker: Worker, preparer: Preparer, api_key: str | None) -> FastAPI:
    routes = _Routes(name, worker, preparer)

    async def authorised(request: Request) -> None:
        check_key(request, api_key)

    api = APIRouter(dependencies=[Depends(authorised)])
    for prefix in ("/v1", "/v3"):
        api.post(f"{prefix}/chat/completions")(routes.chat)
        api.post(f"{prefix}/completions")(routes.completion)
        api.post(f"{prefix}/responses")(routes.response)
        api.get(f"{prefix}/models")(routes.models)
        api.get(f"{prefix}/models/{{name:path}}")(routes.model)
    api.post("/tokenize")(routes.tokenize)
    api.get("/v1/config")(routes.config)

    app = FastAPI(openapi_url=None, default_response_class=_JsonResponse)
    app.include_router(api)
    for path in ("/health", "/v2/health/live", "/v2/health/ready"):
        app.get(path)(routes.health)
    app.get("/v2/models/{name:path}/ready")(routes.model_ready)
    app.get("/metrics")(routes.metrics)
    app.add_exception_handler(RequestError, _refuse)
    app.add_exception_handler(HTTPException, _refuse)
    return app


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

    async def tokenize(self, request: Request) -> Json:
        body = await read_body(request, TokenizeBody)
        self._check_name(body.model)
        tokenize, context = self._preparer.tokenize, self._worker.engine.context
        tokens = await asyncio.to_thread(tokenize, body.prompt, body.add_special_tokens)
        return {"count": len(tokens), "max_model_len": context, "tokens": tokens}

    async def models(self) -> Json:
        return {"object": "list", "data": [await self.model(self._name)]}

    async def model(self, name: str) -> Json:
        self._check_name(name)
        engine = self._worker.engine
        return {
            "id": name,
            "object": "model",
            "created": self._started,
            "owned_by": "specserve",
            "root": engine.target.folder.name,
            "max_model_len": engine.context,
        }

    async def config(self) -> Json:
        """OVMS's way to ask whether a model is ready."""
        status = {"error_code": "OK", "error_message": "OK"}
        version = {"version": "1", "state": "AVAILABLE", "status": status}
        return {self._name: {"model_version_status": [version]}}

    async def health(self) -> Response:
        return Response()

    async def model_ready(self, name: str) -> Response:
        self._check_name(name)
        return Response()

    async def metrics(self) -> Response:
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
