"""Rules about the speculation parameters of requests, and what the text claims of them."""

import re
from collections.abc import Iterator
from typing import Any

from runthrough.pages.model import Section
from runthrough.rules.registry import Fault, code, route_rule
from runthrough.rules.speculation import METHOD_NAMES
from runthrough.rules.statements import sentences
from runthrough.rules.targets import expects_failure, request_targets
from runthrough.simulation.analysis import PageAnalysis
from runthrough.simulation.facts import Request, Server
from runthrough.simulation.world import World

_ZERO = re.compile(r"num_assistant_tokens[`\"]* ?(?:[:=]|to|of|is) ?`?0(?![.\d]\d)")
_TURNS_OFF = re.compile(r"disabl|\boff\b|no draft|no specul")
_REFUSED = re.compile(r"refus|reject|invalid|\berror\b|\b400\b")
_NEGATES = re.compile(r"not\b|n't|\bonly\b|\bexcept|\bunlike|\bother")
_DRAFT_FIELDS = ("num_assistant_tokens", "assistant_confidence_threshold", "tree_depth")


@route_rule("speculation")
def false_claim(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    r"""The text says what `num_assistant_tokens: 0` does, and the server does otherwise.

    Some methods take 0 to mean no drafting, and some refuse it.

    Example:
          ```bash
          ovms --rest_port 8000 --source_model acme/chat --model_repository_path . \
            --draft_source_model acme/chat-small
          ```

        - Setting `num_assistant_tokens` to 0 turns drafting off.
        + Setting `num_assistant_tokens` to 0 is refused.
    """
    within: dict[Section, list[Server]] = {}
    for server in world.servers:
        for section in server.block.section.lineage() if server.draft else ():
            within.setdefault(section, []).append(server)
    for prose in analysis.page.prose if within else ():
        for sentence in sentences(prose.text) if "num_assistant_tokens" in prose.text else ():
            near = next(within[s] for s in prose.section.lineage() if s in within)[:50]
            yield from _untrue_of_zero(sentence, prose.line_at(prose.text.find(sentence)), near)


def _untrue_of_zero(sentence: str, line: int, servers: list[Server]) -> Iterator[Fault]:
    says_refused = _REFUSED.search(sentence) is not None
    is_plain = says_refused != bool(_TURNS_OFF.search(sentence)) and not _NEGATES.search(sentence)
    if not is_plain or not _ZERO.search(sentence):
        return
    named = {name for name, pattern in METHOD_NAMES.items() if pattern.search(sentence)}
    methods = {server: server.draft.method for server in servers if server.draft}
    is_sure = bool(named) or len(set(methods.values())) == 1
    for server, method in methods.items():
        refusing = (
            server.invocation.description.server.no_zero_draft_tokens if server.invocation else ()
        )
        if method and refusing and (method in named or not named):
            refuses = method in refusing
            if refuses != says_refused:
                does = "refuses 0" if refuses else "takes 0 to mean no drafting"
                message = f"this is untrue: {code(method)}, deployed on line {server.line}, {does}"
                yield Fault(line, message, server.line, certain=is_sure)


@route_rule("speculation")
def refused_parameter(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A request has speculation parameters that its server's method refuses, or cannot use.

    Announce a refusal that the page means to show with the `http-error` directive.

    Example:
          ```bash
          ovms --rest_port 8000 --source_model acme/chat --model_repository_path . \\
            --draft_source_model acme/chat-eagle3 &
          curl localhost:8000/v3/completions -d '{"model": "acme/chat", "prompt": "Hi",
        -   "assistant_confidence_threshold": 0.4}'
        +   "num_assistant_tokens": 4}'
          ```
    """
    for target in request_targets(analysis, world):
        request = target.request
        if expects_failure(request.block) or request.body.keys().isdisjoint(_DRAFT_FIELDS):
            continue
        servers = target.addressed
        refusals = [_refusal(request, server) for server in servers]
        if refusals and all(refusals) and (refusal := refusals[-1]):
            yield Fault(request.line_of(refusal[0]), refusal[1], servers[-1].line)


def _refusal(request: Request, server: Server) -> tuple[str, str] | None:
    """The field at fault, and why."""
    count, threshold, depth = (_number(request.body.get(field)) for field in _DRAFT_FIELDS)
    width = _number(request.body.get("branching_factor"))
    if server.invocation is None:
        return None
    traits = server.invocation.description.server
    if count and threshold and traits.count_excludes_threshold:
        return _DRAFT_FIELDS[1], f"`{_DRAFT_FIELDS[0]}` and `{_DRAFT_FIELDS[1]}` exclude each other"
    if threshold is not None and not 0 <= threshold <= 1:
        return _DRAFT_FIELDS[1], f"`{_DRAFT_FIELDS[1]}` must lie between 0 and 1"
    if server.draft is None and server.draft_known and (count or threshold or depth):
        field = next(field for field in _DRAFT_FIELDS if request.body.get(field))
        return field, f"this sets {code(field)}, but the server on line {server.line} has no draft"
    method = server.draft.method if server.draft else None
    refused = [
        (count == 0 and method in traits.no_zero_draft_tokens, 0, ": 0"),
        (threshold and method in traits.no_threshold, 1, ""),
        (depth and method in traits.no_tree, 2, ""),
    ]
    for applies, index, value in refused:
        if applies:
            field = _DRAFT_FIELDS[index]
            return (
                field,
                f"{code(method)}, deployed on line {server.line}, refuses `{field}{value}`",
            )
    if depth and width and count and traits.checks_tree_size:
        most = width * width * (depth - 1) + width
        if not depth <= count <= most:
            return "tree_depth", f"a tree {depth} deep and {width} wide cannot yield {count} tokens"
    return None


def _number(value: Any) -> float | None:
    return value if type(value) in (int, float) and abs(value) < 1e9 else None
