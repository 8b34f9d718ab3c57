"""The stand-in for a load generator: one request, sent where the real ones would go."""

import json
from typing import Any
from urllib.error import HTTPError
from urllib.parse import SplitResult, urlsplit
from urllib.request import ProxyHandler, Request, build_opener

from runthrough.standins.programs.disk import LOOPBACK, Disk
from runthrough.standins.programs.errors import CannotRun, Refusal
from runthrough.standins.programs.flags import USAGE_ERROR, Flags


def send_load(flags: Flags, disk: Disk) -> None:
    base = _base(flags)
    endpoint = flags.role_or_default("endpoint") or flags.description.endpoint
    path = base.path.rstrip("/") + endpoint if endpoint else _chat_path(base.path)
    backend = flags.role("backend") or ""
    if "chat" in backend and not path.endswith("chat/completions"):
        raise Refusal(f"the backend {backend} needs an endpoint that ends in chat/completions")
    origin = f"http://127.0.0.1:{disk.port_reached(base.port or 80)}"
    key = flags.role("api_key") or disk.variable("OPENAI_API_KEY") or ""
    name = flags.role("name") or _ask(f"{origin}/v1/models", key)["data"][0]["id"]
    body: dict[str, Any] = {"model": name, "prompt": "Hello", "input": "Hello"}
    if "chat" in backend or not backend:
        body |= {"messages": [{"role": "user", "content": "Hello"}]}
    if "rerank" in path:
        body |= {"documents": ["Hello"]}
    extra = json.loads(flags.role("body") or "{}")
    _ask(origin + path, key, body | extra if isinstance(extra, dict) else body)
    print(f"A stand-in for {flags.description.name} sent one request, and measured nothing.")
    for flag in flags.description.writes:
        for written in flags.values(flag):
            target = disk.writable(written)
            target.touch() if target.suffix else target.mkdir(parents=True, exist_ok=True)


def _base(flags: Flags) -> SplitResult:
    port = flags.role_or_default("port")
    by_parts = port and f"{flags.role_or_default('host') or 'localhost'}:{port}"
    url = flags.role("url") or by_parts or flags.role_or_default("url") or ""
    try:
        base = urlsplit(url if "://" in url else f"http://{url}")
        is_local = base.hostname in LOOPBACK and base.port != 0
    except ValueError as error:
        raise Refusal(f"`{url}` is not an address", USAGE_ERROR) from error
    if not is_local:
        raise CannotRun(f"there is no stand-in for the server at {url or 'its default address'}")
    return base


def _chat_path(prefix: str) -> str:
    return f"{prefix.rstrip('/') or '/v1'}/chat/completions"


def _ask(url: str, key: str, body: object = None) -> Any:
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {key}"}
    request = Request(url, json.dumps(body).encode() if body else None, headers)
    try:
        with build_opener(ProxyHandler({})).open(request, timeout=30) as response:
            content = response.read()
    except HTTPError as error:
        cause = error.read().decode(errors="replace")
        raise Refusal(f"{url} answered HTTP {error.code}: {cause}") from error
    except OSError as error:
        raise Refusal(f"no server answers at {url}") from error
    return None if body else json.loads(content)
