"""What a server refuses in a request's body. A value that is unknown is never at fault."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from runthrough.programs.arguments import UNKNOWN
from runthrough.programs.messages import code
from runthrough.programs.program import ServerTraits
from runthrough.spelling import words

COUNT, THRESHOLD, DEPTH = "num_assistant_tokens", "assistant_confidence_threshold", "tree_depth"
DRAFT_FIELDS = (COUNT, THRESHOLD, DEPTH)
FIELDS = (
    *DRAFT_FIELDS,
    *words(
        """model messages prompt input stream stream_options temperature max_tokens top_p top_k
        min_p max_completion_tokens max_output_tokens response_format tools tool_choice
        branching_factor ignore_eos chat_template_kwargs repetition_penalty frequency_penalty
        presence_penalty logprobs"""
    ),
)

# For each endpoint: the field that it needs, and how the names of the tasks that serve it begin.
# The longer of two names with the same end comes first.
_ENDPOINTS = {
    "chat/completions": ("messages", "text_gen"),
    "completions": ("prompt", "text_gen"),
    "responses": ("input", "text_gen"),
    "embeddings": ("input", "embed"),
    "rerank": ("documents", "rerank"),
    "images/generations": ("prompt", "image"),
    "images/edits": ("", "image"),
    "audio/speech": ("input", ""),
}
_TASKS = tuple(task for _, task in _ENDPOINTS.values() if task)
_RANGES = {
    **dict.fromkeys(["temperature", "max_tokens", COUNT, DEPTH, "branching_factor"], float("inf")),
    **dict.fromkeys(["top_p", THRESHOLD], 1),
}


class BodyFault(NamedTuple):
    field: str
    message: str


def _endpoint(path: str) -> tuple[str, str]:
    return next((v for name, v in _ENDPOINTS.items() if path.endswith(f"/{name}")), ("", ""))


def missing_field(path: str, body: Mapping[str, Any]) -> str | None:
    needed = _endpoint(path)[0]
    given = body.get(needed, body.get("messages") if path.endswith("/embeddings") else None)
    return needed if needed and given is None and UNKNOWN not in body else None


def task_fault(path: str, task: str | None) -> str | None:
    if task and task.startswith(_TASKS) and not task.startswith(_endpoint(path)[1]):
        return f"a model for {code(task)} does not serve {code(path)}"
    return None


def value_faults(body: Mapping[str, Any]) -> Iterator[BodyFault]:
    known = {key: value for key, value in body.items() if value is not None and value != UNKNOWN}
    messages = known.get("messages", [{"role": ""}])
    has_roles = isinstance(messages, list) and all(
        isinstance(m, dict) and "role" in m for m in messages
    )
    if not messages or not has_roles:
        yield BodyFault("messages", "`messages` must be a list of objects, each with a `role`")
    if not isinstance(known.get("stream", False), bool):
        yield BodyFault("stream", "`stream` must be true or false")
    if known.get("stream_options") and not body.get("stream") and UNKNOWN not in body:
        yield BodyFault("stream_options", "`stream_options` needs `stream`")
    for field, most in _RANGES.items():
        value = known.get(field, 0)
        if not (type(value) in (int, float) and 0 <= value <= most):
            wanted = "lie between 0 and 1" if most == 1 else "be a number, and not below 0"
            yield BodyFault(field, f"`{field}` must {wanted}")


def draft_faults(
    body: Mapping[str, Any], traits: ServerTraits, method: str | None
) -> Iterator[BodyFault]:
    count, threshold, depth, width = (
        _number(body.get(f)) for f in (*DRAFT_FIELDS, "branching_factor")
    )
    if count and threshold and traits.count_excludes_threshold:
        yield BodyFault(THRESHOLD, f"`{COUNT}` and `{THRESHOLD}` exclude each other")
    if count == 0 and method in traits.no_zero_draft_tokens:
        yield BodyFault(COUNT, f"{code(method)} refuses `{COUNT}: 0`")
    if threshold and method in traits.no_threshold:
        yield BodyFault(THRESHOLD, f"{code(method)} refuses `{THRESHOLD}`")
    if depth and method in traits.no_tree:
        yield BodyFault(DEPTH, f"{code(method)} refuses `{DEPTH}`")
    if depth and width and count and traits.checks_tree_size:
        most = width * width * (depth - 1) + width
        if not depth <= count <= most:
            yield BodyFault(
                DEPTH, f"a tree {depth} deep and {width} wide cannot yield {count} tokens"
            )


def _number(value: Any) -> float | None:
    return value if type(value) in (int, float) and abs(value) < 1e9 else None
