r"""A request has a field that its server refuses or cannot use, or lacks one that it needs.

This covers speculation parameters that do not suit the server's method, a misspelt field, and a
completion request with no body, prompt or JSON header. If the page means to show the refusal, give
the block the `http-error` directive.

Example:
      ```bash
      ovms --rest_port 8000 --source_model acme/chat --model_repository_path . \
        --draft_source_model acme/chat-eagle3 &
      curl localhost:8000/v3/completions -d '{"model": "acme/chat", "prompt": "Hi",
    -   "assistant_confidence_threshold": 0.4}'
    +   "num_assistant_tokens": 4}'
      ```
"""

from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.facts import Request, Server
from runthrough.check.rules.registry import ERROR, Fault, route_rule
from runthrough.check.rules.requests.targets import expects_failure, request_targets
from runthrough.check.world import World
from runthrough.programs.arguments import UNKNOWN
from runthrough.programs.messages import code, listing
from runthrough.programs.program import ServerTraits
from runthrough.spelling import near_miss, words

COUNT, THRESHOLD, DEPTH = "num_assistant_tokens", "assistant_confidence_threshold", "tree_depth"
_DRAFT_FIELDS = (COUNT, THRESHOLD, DEPTH)
_FIELDS = _DRAFT_FIELDS + words(
    """model messages prompt input stream stream_options temperature max_tokens top_p top_k min_p
    max_completion_tokens max_output_tokens response_format tools tool_choice branching_factor
    ignore_eos chat_template_kwargs repetition_penalty frequency_penalty presence_penalty logprobs
    inputs top_n top_a prompts"""
)


@route_rule(ERROR)
def refused_parameter(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    for request, _, servers in request_targets(analysis, world):
        if expects_failure(request.block) or not servers:
            continue
        if (request.path or "").endswith("/completions"):
            yield from _misspelt_fields(request)
            yield from _missing_parts(request, servers)
        if not request.body.keys().isdisjoint(_DRAFT_FIELDS):
            faults = [next(_unusable_draft_fields(request, each), None) for each in servers]
            if all(faults) and faults[-1]:
                yield faults[-1]


def _misspelt_fields(request: Request) -> Iterator[Fault]:
    for key in request.body:
        if key not in _FIELDS and (meant := near_miss(key, _FIELDS)):
            message = f"the API has no field {code(key)}"
            yield Fault(request.span_of(key), message, fix=f"write {code(meant)}")


def _missing_parts(request: Request, servers: list[Server]) -> Iterator[Fault]:
    traits = [server.invocation.program.server for server in servers if server.invocation]
    # A load generator adds fields of its own.
    is_generated = request.invocation and request.invocation.program.does == "request"
    if len(traits) < len(servers) or request.guessed or is_generated:
        return
    body, path = request.body, request.path or ""
    needed = ["model"] if all(each.needs_model for each in traits) else []
    if body.keys().isdisjoint(("prompt", "messages", "prompt_embeds")):
        needed.append("messages" if path.endswith("/chat/completions") else "prompt")
    missing = [field for field in needed if field not in body]
    if request.posts is False:
        yield Fault(request, f"{code(path)} takes a POST with a body, and this is none")
    elif body and UNKNOWN not in body and missing:
        yield Fault(request, f"this request has no {listing(missing)}")
    elif request.says_json is False and all(each.needs_json_header for each in traits):
        message = "the server takes the body as JSON only if a header says that it is"
        yield Fault(request, message, fix="add `Content-Type: application/json`")


def _unusable_draft_fields(request: Request, server: Server) -> Iterator[Fault]:
    if server.invocation is None:
        return
    given = {
        field: value
        for field, value in request.body.items()
        if type(value) in (int, float) and abs(value) < 1e9
    }
    method = server.draft.method if server.draft else None
    for field, reason in _refused_values(given, server.invocation.program.server, method):
        yield Fault(
            request.span_of(field), f"{reason}, on the server of line {server.line}", server
        )
    for field in _DRAFT_FIELDS:
        if given.get(field) and server.draft_known and not server.draft:
            message = f"this sets {code(field)}, but the server on line {server.line} has no draft"
            yield Fault(request.span_of(field), message, server)


def _refused_values(
    given: dict[str, float], traits: ServerTraits, method: str | None
) -> Iterator[tuple[str, str]]:
    """Yields each field that the server refuses, with the reason."""
    count, threshold, depth = map(given.get, _DRAFT_FIELDS)
    width = given.get("branching_factor")
    for field in _DRAFT_FIELDS:
        if given.get(field, 0) < 0:
            yield field, f"`{field}` must not be below 0"
    if threshold and threshold > 1:
        yield THRESHOLD, f"`{THRESHOLD}` must lie between 0 and 1"
    if count and threshold and traits.count_excludes_threshold:
        yield THRESHOLD, f"`{COUNT}` and `{THRESHOLD}` exclude each other"
    if count == 0 and method in traits.no_zero_draft_tokens:
        yield COUNT, f"{code(method)} refuses `{COUNT}: 0`"
    if threshold and method in traits.no_threshold:
        yield THRESHOLD, f"{code(method)} refuses `{THRESHOLD}`"
    if depth and method in traits.no_tree:
        yield DEPTH, f"{code(method)} refuses `{DEPTH}`"
    if depth and width and count and traits.checks_tree_size:
        largest = width * width * (depth - 1) + width
        if not depth <= count <= largest:
            yield DEPTH, f"a tree {depth} deep and {width} wide cannot yield {count} tokens"
