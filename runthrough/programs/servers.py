"""Programs that serve a model."""

import re
from typing import Any

from runthrough.programs.arguments import UNKNOWN, Argument, read_json
from runthrough.programs.exports import is_local, method_named_by
from runthrough.programs.invocation import Invocation
from runthrough.simulation.facts import Container, Purpose, Server
from runthrough.simulation.files import Draft, Listed
from runthrough.simulation.world import CommandContext


def serve(context: CommandContext, invocation: Invocation) -> None:
    source, path = invocation.role("source"), invocation.role("model_path")
    has_model = source or path or invocation.role("settings")
    if invocation.elided or (not has_model and invocation.container is None):
        return
    server = start_server(context, invocation)
    if source and not path and _names_folder(context, source):
        path = source
    use = context.use(path, Purpose.MODEL) if path else None
    server.model = use.entry.model if use and use.entry else None
    server.source = server.model.source if server.model else source.text if source else None
    flag = invocation.flag_for("name")
    names = invocation.values(flag) or [name for name in [source or path] if name]
    settled = flag in invocation.given or not (invocation.open_ended or _has_settings(invocation))
    if names and settled and all(n.known for n in names) and not invocation.role("more_names"):
        server.models = {name.text: Listed(name.line, server.model) for name in names}
    server.draft_known = not invocation.open_ended and not _has_settings(invocation)
    if _has_settings(invocation) and not invocation.role("port"):
        server.ports = server.port = None
    if draft_path := invocation.role("draft_path"):
        load_draft(context, server, draft_path, use.seen if use else None)
    _read_speculation(context, invocation, server, use.seen if use else None)


def _has_settings(invocation: Invocation) -> bool:
    return invocation.role("settings") is not None


def _names_folder(context: CommandContext, source: Argument) -> bool:
    """`a/b` is a hub id, unless the page has made a folder `a`."""
    first = context.host_path(context.seen_path(re.split(r"[/\\]", source.text)[0]))
    return is_local(source.text) or context.world.files.get(first) is not None


def start_server(context: CommandContext, invocation: Invocation) -> Server:
    port = invocation.role_or_default("port")
    server = Server(invocation.line, context.block, invocation, context.container, port)
    if port is None:
        server.ports = None if invocation.open_ended else ()
    elif port.integer is not None:
        server.ports = host_ports(context.container, port.integer)
    context.world.servers.append(server)
    return server


def host_ports(container: Container | None, port: int) -> tuple[int, ...] | None:
    if container is None or container.shares_network:
        return (port,)
    matching = [published.host for published in container.published if published.inside == port]
    if not container.ports_known or None in matching or not matching:
        return None  # an unpublished port has a rule of its own, and needs no echo in each request
    return tuple(host for host in matching if host is not None)


def load_draft(
    context: CommandContext, server: Server, path: Argument, model_folder: str | None
) -> None:
    """A relative draft path starts at the model's folder."""
    use = context.use(path, Purpose.DRAFT, base=model_folder or f"/{UNKNOWN}")
    drafter = use.entry.model if use and use.entry else None
    if path.text in (".", "./", ".\\") or (drafter is not None and drafter is server.model):
        exported = server.model.draft if server.model else None
        server.draft = Draft("mtp", exported.source if exported else None, path.line)
    elif drafter:
        method = method_named_by(drafter.source) or "fast_draft"
        server.draft = Draft(method, drafter.source, path.line)
    else:
        server.draft = Draft(method_named_by(path.text), None, path.line)
    server.draft_known = True


def _read_speculation(
    context: CommandContext, invocation: Invocation, server: Server, model_folder: str | None
) -> None:
    """A speculative config in vLLM's manner: JSON, dotted keys or separate flags."""
    flag = invocation.flag_for("speculative_config")
    config: dict[str, Any] = {}
    arguments, readable = [], True
    for option in invocation.options:
        if option.flag == flag:
            arguments.append(option.values[0] if option.values else option.word)
            value = read_json(arguments[-1].text).value
            if option.key:
                config[option.key] = arguments[-1].text if value is None else value
            elif isinstance(value, dict):
                config |= value
            else:
                readable = False
    keys = {
        "draft_method": "method",
        "draft_source": "model",
        "draft_tokens": "num_speculative_tokens",
    }
    for role, key in keys.items():
        if argument := invocation.role(role):
            arguments.append(argument)
            config[key] = argument.text if argument.integer is None else argument.integer
    if not arguments:
        if "speculator" in (server.source or "").lower():
            server.draft_known = False  # such a checkpoint names its own target
        return
    server.speculation = config if readable else None
    source, tokens = _known_text(config.get("model")), config.get("num_speculative_tokens")
    line = arguments[0].line
    if source and "draft_path" in invocation.description.roles:
        load_draft(context, server, arguments[0].with_text(source), model_folder)
    elif source and is_local(source):
        context.use(arguments[0].with_text(source), Purpose.DRAFT)
    loaded = server.draft or Draft(method_named_by(source or ""), source, line)
    method = plain_method(_known_text(config.get("method"))) or loaded.method
    server.draft = Draft(method, loaded.source, line, tokens if type(tokens) is int else None)
    server.draft_known = True


def _known_text(value: Any) -> str | None:
    return value if isinstance(value, str) and UNKNOWN not in value and "<" not in value else None


def plain_method(method: str | None) -> str | None:
    """vLLM's name for a method -> ours."""
    if method and method.endswith("_mtp"):
        return "mtp"
    return {"draft_model": "fast_draft", "ngram_gpu": "ngram"}.get(method or "", method)
