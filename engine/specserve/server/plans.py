"""From a request's four speculation fields to a plan for its drafts."""

from specserve.drafters.plan import MAX_DRAFT_TOKENS, Plan
from specserve.errors import RequestError
from specserve.server.schema import Tuning

COUNT, THRESHOLD = "num_assistant_tokens", "assistant_confidence_threshold"
TREE = ("tree_depth", "branching_factor")
PLAN_FIELDS = frozenset({COUNT, THRESHOLD, *TREE})
DEFAULT_BRANCHING = 4
TOKENS_UNDER_THRESHOLD = 16


def merge_plan_fields(defaults: Tuning, request: Tuning) -> Tuning:
    """The request's fields win, and push aside the defaults that they would clash with."""
    given = request.model_dump(include=set(PLAN_FIELDS), exclude_unset=True)
    dropped = set(given)
    if request.assistant_confidence_threshold:
        dropped |= {COUNT, *TREE}
    if request.num_assistant_tokens is not None or request.tree_depth:
        dropped.add(THRESHOLD)
    if request.tree_depth and request.tree_depth != defaults.tree_depth:
        dropped.add(COUNT)
    if given.get("tree_depth") == 0 or request.num_assistant_tokens == 0:
        dropped |= set(TREE)
    return Tuning(
        **defaults.model_dump(include=set(PLAN_FIELDS - dropped), exclude_unset=True), **given
    )


def make_plan(fields: Tuning, method: str | None, built_in: Plan) -> Plan:
    count, threshold = fields.num_assistant_tokens, fields.assistant_confidence_threshold
    for name in (COUNT, THRESHOLD, *TREE):
        if getattr(fields, name) and method is None:
            problem = f"{name} needs a drafter, and this server has no draft loaded"
            raise RequestError(f"{problem}; leave it out, or serve with --draft_model_path", name)
        if getattr(fields, name) and method == "ngram" and name != COUNT:
            problem = f"{name} needs a draft model, and this server has prompt lookup"
            raise RequestError(f"{problem}; send {COUNT} alone", name)
    if count == 0 and method == "fast_draft":
        raise RequestError(
            f"{COUNT} must be at least 1 with a fast draft; set speculate to false to turn it off",
            COUNT,
        )
    if threshold and (count is not None or fields.tree_depth):
        other = "tree_depth" if fields.tree_depth else COUNT
        message = f"{THRESHOLD} cannot be combined with {other}; send only one of them"
        raise RequestError(message, THRESHOLD)
    if fields.tree_depth:
        return _tree(count, fields.tree_depth, fields.branching_factor or DEFAULT_BRANCHING)
    if fields.branching_factor:
        message = "branching_factor needs a tree_depth above 0; send both, or neither"
        raise RequestError(message, "branching_factor")
    if threshold:
        return Plan.chain(TOKENS_UNDER_THRESHOLD, threshold)
    if count is not None:
        return Plan.chain(count)
    return Plan.chain(built_in.depth) if "tree_depth" in fields.model_fields_set else built_in


def _tree(count: int | None, depth: int, branching: int) -> Plan:
    nodes = branching**2 * (depth - 1) + branching
    if count is None:
        count = min(depth + branching, nodes, MAX_DRAFT_TOKENS)
    if not depth <= count <= nodes:
        raise RequestError(
            f"{COUNT} must lie between {depth} and {nodes} for tree_depth {depth} and "
            f"branching_factor {branching}, not {count}",
            COUNT,
        )
    return Plan(count, depth, branching)
