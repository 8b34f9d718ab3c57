"""Clients and load generators."""

from runthrough.programs.effects import Effects, Machine, Refuse, Send
from runthrough.programs.invocation import Invocation
from runthrough.programs.messages import code

_TEXT_BACKENDS = ("openai", "vllm")


def send_load(invocation: Invocation, machine: Machine) -> Effects:
    host, port, endpoint = map(invocation.role_or_default, ("host", "port", "endpoint"))
    url = invocation.role("url")
    url = url or (port and port.with_text(f"{host.text if host else 'localhost'}:{port.text}"))
    url = url or invocation.role_or_default("url")
    if url is None or invocation.elided:
        return
    path = endpoint.text if endpoint else invocation.program.endpoint
    if (backend := invocation.role("backend")) and path.endswith("/completions"):
        is_chat = path.endswith("/chat/completions")
        if backend.text in _TEXT_BACKENDS if is_chat else backend.text == "openai-chat":
            message = f"the {code(backend.text)} backend cannot use {code(path)}"
            yield Refuse(
                "wrong-endpoint", backend, message, "make the backend and the endpoint agree"
            )
    name = invocation.role("name")
    base = url.with_text(url.text.rstrip("/"))
    yield Send(base, path or None, invocation.role("body"), model=name)
