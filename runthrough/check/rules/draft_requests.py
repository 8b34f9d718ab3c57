"""Rules about the speculation parameters of requests, and what the text claims of them."""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.facts import Request, Server
from runthrough.check.rules.registry import Fault, route_rule, system_rule
from runthrough.check.rules.speculation import METHOD_NAMES
from runthrough.check.rules.statements import sentences
from runthrough.check.rules.targets import expects_failure, request_targets
from runthrough.check.world import World
from runthrough.pages.model import Section
from runthrough.pages.spans import Span
from runthrough.programs.arguments import UNKNOWN
from runthrough.programs.bodies import COUNT, DRAFT_FIELDS, BodyFault, draft_faults, value_faults
from runthrough.programs.messages import code

_ZERO = re.compile(rf"{COUNT}[`\"]* ?(?:[:=]|to|of|is) ?`?0(?![.\d]\d)")
_TURNS_OFF = re.compile(r"disabl|\boff\b|no draft|no specul")
_REFUSED = re.compile(r"refus|reject|invalid|\berror\b|\b400\b")
_NEGATES = re.compile(r"not\b|n't|\bonly\b|\bexcept|\bunlike|\bother")


@system_rule("speculation")
def false_claim(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    r"""The text says what `num_assistant_tokens: 0` does, but the server does something else.

    Some methods take 0 to mean no drafting, and others refuse it.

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
        for sentence in sentences(prose.text) if COUNT in prose.text else ():
            near = next(within[s] for s in prose.section.lineage() if s in within)[:50]
            yield from _untrue_of_zero(sentence, prose.span_of(sentence), near)


def _untrue_of_zero(sentence: str, span: Span, servers: list[Server]) -> Iterator[Fault]:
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
                yield Fault.at(span, message, server, certain=is_sure)


@route_rule("speculation")
def refused_parameter(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A request has speculation parameters that the server's method refuses or cannot use.

    If the page means to show the refusal, give the block the `http-error` directive.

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
        if expects_failure(request.block) or request.body.keys().isdisjoint(DRAFT_FIELDS):
            continue
        servers = target.addressed
        refusals = [_refusal(request, server) for server in servers]
        if refusals and all(refusals) and (refusal := refusals[-1]):
            yield Fault.at(request.span_of(refusal.field), refusal.message, servers[-1])


def _refusal(request: Request, server: Server) -> BodyFault | None:
    if server.invocation is None:
        return None
    method, traits = (
        server.draft.method if server.draft else None,
        server.invocation.description.server,
    )
    wrong = (fault for fault in value_faults(request.body) if fault.field in DRAFT_FIELDS)
    for field, message in (*draft_faults(request.body, traits, method), *wrong):
        return BodyFault(field, f"{message}, on the server of line {server.line}")
    for field in DRAFT_FIELDS if server.draft is None and server.serve.draft_known else ():
        if request.body.get(field) not in (None, 0, UNKNOWN):
            message = f"this sets {code(field)}, but the server on line {server.line} has no draft"
            return BodyFault(field, message)
    return None
