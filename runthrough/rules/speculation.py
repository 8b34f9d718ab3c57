"""Rules about speculative decoding: whether a draft is deployed, and which."""

import re
from collections.abc import Iterator
from typing import Any

from runthrough.pages.model import Line
from runthrough.programs.arguments import UNKNOWN
from runthrough.programs.exports import method_named_by
from runthrough.programs.servers import plain_method
from runthrough.rules.registry import Fault, code, route_rule
from runthrough.rules.statements import headings_of, is_hedged, said_of, sentences
from runthrough.simulation.analysis import PageAnalysis
from runthrough.simulation.facts import Server
from runthrough.simulation.files import Draft
from runthrough.simulation.world import World
from runthrough.spelling import near_miss, words

_TEACHES = re.compile(
    r"specul|\beagle-?\d?\b|\bmtp\b|multi.token pred|\bdraft|dflash|n-?gram|prompt.lookup",
    re.IGNORECASE,
)
_SPECULATION = r"(?:specul|draft|mtp|eagle|assistant)"
_BASELINE = re.compile(
    rf"""baseline | compar | \balone\b | \bplain
    | (?:regular|standard|normal)\ (?:decod|serv|deploy)
    | (?:target|main)(?:\ model)?[ -]only | only\ the\ (?:target|main)
    | \b(?:without|no|non|not|disabl\w+|off)\b[^.,]{{0,25}}{_SPECULATION}
    | {_SPECULATION}[^.,]{{0,25}}\b(?:off|disabled|not)\b""",
    re.IGNORECASE | re.VERBOSE,
)
_POINTS_ELSEWHERE = re.compile(
    r"\badd|append|support|\bsee\b|below for|\bha(?:s|ve)\b", re.IGNORECASE
)
METHOD_NAMES = {
    "eagle3": re.compile(r"\beagle[ -]?3\b", re.IGNORECASE),
    "mtp": re.compile(r"\bmtp\b|multi.token pred", re.IGNORECASE),
    "ngram": re.compile(r"\bn-?gram\b|prompt.lookup", re.IGNORECASE),
    "dflash": re.compile(r"\bdflash\b", re.IGNORECASE),
    "fast_draft": re.compile(r"\bfast.?draft\b", re.IGNORECASE),
}
_CONFIG_METHODS = words(
    """draft_model ngram ngram_gpu eagle eagle3 mtp dflash medusa mlp_speculator suffix
    custom_class extract_hidden_states"""
)
_CONFIG_KEYS = words(
    """method model num_speculative_tokens prompt_lookup_min prompt_lookup_max max_model_len
    draft_tensor_parallel_size draft_sample_method rejection_sample_method quantization revision
    code_revision enforce_eager parallel_drafting disable_padded_drafter_batch attention_backend
    moe_backend draft_load_config"""
)


@route_rule("speculation")
def missing_draft(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A section that teaches speculative decoding deploys no draft.

    The server answers as it should, so nothing tells the reader. A server that the text calls a
    baseline, or that carries the `baseline` directive, is fine.

    Example:
          ## Serve with MTP

          ```bash
        - vllm serve acme/chat
        + vllm serve acme/chat -sc '{"method": "mtp", "num_speculative_tokens": 2}'
          ```
    """
    drafting = [server for server in world.servers if server.draft]
    sections = {server.block.section for server in drafting}
    wider = {section.line for inner in sections for section in inner.lineage()}
    drafted_models = {server.model for server in drafting}
    for server in world.servers:
        is_announced = server.block.directive("baseline") or server.block.directive("fails")
        if server.draft or not server.draft_known or is_announced:
            continue
        teaching = _teaching_line(analysis, server, beside=server.block.section in sections)
        exported = server.model.draft if server.model else None
        if teaching is None:
            continue
        # A chapter that deploys its draft in one section may well serve plainly in another.
        if teaching.number in wider and (not exported or server.model in drafted_models):
            continue
        detail = f", though line {exported.line} exported one" if exported else ""
        says = f"line {teaching.number} says {code(teaching.text)}"
        message = f"this server loads no draft{detail}, but {says}"
        fix = "give it the draft, or call it a baseline"
        yield Fault(server.line, message, teaching.number, fix)


def _declared_method(analysis: PageAnalysis) -> Line | None:
    if method := analysis.page.method:
        numbered = enumerate(analysis.page.lines, start=1)
        return Line(next((number for number, text in numbered if method in text), 1), method)
    return None


def _teaching_line(analysis: PageAnalysis, server: Server, beside: bool) -> Line | None:
    """The nearest words that promise speculation, unless nearer ones announce a baseline."""
    if declared := _declared_method(analysis):
        return Line(declared.number, f"method: {declared.text}")
    for said in said_of(analysis, server.invocation) if server.invocation else ():
        for sentence in reversed(sentences(said.text)):
            if _BASELINE.search(sentence):
                return None
            claim = _TEACHES.search(sentence)
            if claim and not is_hedged(claim) and not _POINTS_ELSEWHERE.search(sentence):
                return Line(said.number, sentence)
    for heading in headings_of(server.block):
        if beside or _BASELINE.search(heading.text):
            return None
        if _TEACHES.search(heading.text):
            return heading
    exported = server.model.draft if server.model else None
    return Line(exported.line, exported.source or "draft") if exported else None


@route_rule("speculation")
def wrong_draft(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """The draft deployed is not of the method that the page names, or not the one it exported.

    Example:
          ## Serve with EAGLE3

          ```bash
          vllm serve acme/chat \\
        -   -sc '{"method": "mtp", "num_speculative_tokens": 2}'
        +   -sc '{"method": "eagle3", "model": "acme/chat-eagle3", "num_speculative_tokens": 2}'
          ```
    """
    for server in world.servers:
        draft = server.draft
        if draft and draft.method and not server.block.directive("fails"):
            fault = _wrong_head(server, draft) or _wrong_method(analysis, server, draft)
            yield from filter(None, [fault])


def _wrong_head(server: Server, draft: Draft) -> Fault | None:
    """An MTP head belongs to the very model that is served."""
    model, served = server.model, server.source or UNKNOWN
    if draft.method != "mtp":
        return None
    if model and (
        model.draft.method not in ("mtp", None) if model.draft else model.lists_all_files
    ):
        message = f"this loads the model's MTP head, but line {model.line} exported none"
        return Fault(draft.line, message, model.line, "export the head, or name the draft's folder")
    source = draft.source or served
    is_sibling = source != served and source.partition("/")[0] == served.partition("/")[0]
    if (
        is_sibling
        and UNKNOWN not in served
        and not re.search(r"(?i)mtp|assist|draft|nextn", source)
    ):
        message = f"the MTP layers come from {code(source)}, but {code(served)} is served"
        is_copy = source in served or served in source  # in another precision
        return Fault(
            draft.line, message, server.line, "name one model in both", certain=not is_copy
        )
    return None


def _wrong_method(analysis: PageAnalysis, server: Server, draft: Draft) -> Fault | None:
    named = method_named_by(draft.source or "")
    if named and named != draft.method and draft.method in (*METHOD_NAMES, "eagle"):
        message = f"the method is {code(draft.method)}, but the draft is {code(draft.source)}"
        fix = f"set the method to {code(named)}"
        return Fault(draft.line, message, fix=fix, certain=named != "mtp")
    # A draft whose name says nothing is only presumed to be a fast draft.
    is_sure = draft.method in METHOD_NAMES and (
        draft.method != "fast_draft" or analysis.page.method
    )
    line, taught = _methods_taught(analysis, server)
    if is_sure and taught and draft.method not in taught:
        message = f"this deploys {code(draft.method)}, but line {line} is about {code(taught[0])}"
        return Fault(
            draft.line, message, line, certain=analysis.is_walkthrough or taught != ["mtp"]
        )
    return None


def _methods_taught(analysis: PageAnalysis, server: Server) -> tuple[int, list[str]]:
    if declared := _declared_method(analysis):
        return declared.number, [declared.text]
    near = said_of(analysis, server.invocation) if server.invocation else []
    for said in [*near, *headings_of(server.block)]:
        if methods := [name for name, pattern in METHOD_NAMES.items() if pattern.search(said.text)]:
            return said.number, methods
    return 0, []


@route_rule("speculation")
def speculative_config(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A speculative config has a misspelt key or method, or lacks what its method needs.

    Example:
          ```bash
        - vllm serve acme/chat -sc '{"method": "ngram", "num_speculative_token": 3}'
        + vllm serve acme/chat -sc '{"method": "ngram", "num_speculative_tokens": 3}'
          ```
    """
    for server in world.servers:
        if server.speculation is not None and server.draft and not server.block.directive("fails"):
            for message, fix in _config_faults(server.speculation, server):
                yield Fault(server.draft.line, message, fix=fix)


def _config_faults(config: dict[str, Any], server: Server) -> Iterator[tuple[str, str]]:
    misspelt = {key: near_miss(key, _CONFIG_KEYS) for key in config if key not in _CONFIG_KEYS}
    if "tensor_parallel_size" in config:
        misspelt["tensor_parallel_size"] = "draft_tensor_parallel_size"
    for key, meant in misspelt.items():
        if meant:
            yield f"a speculative config has no key {code(key)}", f"write {code(meant)}"
    method, tokens = config.get("method"), config.get("num_speculative_tokens")
    is_strange = isinstance(method, str) and method not in _CONFIG_METHODS
    if is_strange and (meant := near_miss(str(method), _CONFIG_METHODS)):
        yield f"there is no method {code(method)}", f"write {code(meant)}"
    needs_model = isinstance(method, str) and plain_method(method) in (
        "eagle",
        "eagle3",
        "fast_draft",
    )
    has_path = server.invocation and server.invocation.role("draft_path")
    if needs_model and "model" not in config and "model" not in misspelt.values() and not has_path:
        yield f"the method {code(method)} needs a draft `model`", "name the draft"
    if type(tokens) is int and tokens <= 0:
        yield "`num_speculative_tokens` must be above 0", ""
    low, high = config.get("prompt_lookup_min"), config.get("prompt_lookup_max")
    if type(low) is int and type(high) is int and low > high:
        yield "`prompt_lookup_min` is above `prompt_lookup_max`", ""
