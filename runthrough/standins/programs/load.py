"""The stand-in for a load generator: one request, sent where the real ones would go."""

import json
from typing import Any
from urllib.error import HTTPError
from urllib.parse import SplitResult, urlsplit
from urllib.request import ProxyHandler, Request, build_opener

from runthrough.programs.effects import Send
from runthrough.programs.invocation import Invocation
from runthrough.standins.programs.errors import USAGE_ERROR, CannotRun, Refusal
from runthrough.standins.programs.machines import LOOPBACK, Host


def send_load(send: Send, invocation: Invocation, machine: Host) -> None:
    base = _base(send.url.text)
    path = base.path + send.path if send.path else f"{base.path or '/v1'}/chat/completions"
    origin = f"http://127.0.0.1:{machine.port_reached(base.port or 80)}"
    given = invocation.role("api_key")
    key = given.text if given else machine.variable("OPENAI_API_KEY") or ""
    name = send.model.text if send.model else _ask(f"{origin}/v1/models", key)["data"][0]["id"]
    body: dict[str, Any] = {"model": name, "prompt": "Hello", "input": "Hello"}
    body |= {"messages": [{"role": "user", "content": "Hello"}], "documents": ["Hello"]}
    extra = json.loads(send.body.text) if send.body else {}
    _ask(origin + path, key, body | extra if isinstance(extra, dict) else body)
    print(f"A stand-in for {invocation.description.name} sent one request, and measured nothing.")


def _base(url: str) -> SplitResult:
    try:
        base = urlsplit(url if "://" in url else f"http://{url}")
        is_local = base.hostname in LOOPBACK and base.port != 0
    except ValueError as error:
        raise Refusal(f"`{url}` is not an address", USAGE_ERROR) from error
    if not is_local:
        raise CannotRun(f"there is no stand-in for the server at {url}")
    return base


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
