"""Rules about speculative decoding: whether a draft is deployed, and which."""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.facts import Server
from runthrough.check.rules.registry import Fault, refusals, route_rule, system_rule
from runthrough.check.rules.statements import headings_of, is_hedged, said_of, sentences
from runthrough.check.world import World
from runthrough.pages.model import Line
from runthrough.programs.arguments import UNKNOWN
from runthrough.programs.effects import Certainty
from runthrough.programs.messages import code
from runthrough.programs.models import Draft, method_named_by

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


@system_rule("speculation")
def missing_draft(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A section that teaches speculative decoding starts a server with no draft.

    The server still answers correctly, so the reader never finds out. A server is not reported if
    the text calls it a baseline, or if its block has the `baseline` directive.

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
        if server.draft or not server.serve.draft_known or is_announced:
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
        yield Fault.at(server, message, teaching.number, fix)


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


@system_rule("speculation")
def wrong_draft(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """The server's draft is for a different method than the page names, or is not the one exported.

    Example:
          ## Serve with EAGLE3

          ```bash
          vllm serve acme/chat \\
        -   -sc '{"method": "mtp", "num_speculative_tokens": 2}'
        +   -sc '{"method": "eagle3", "model": "acme/chat-eagle3", "num_speculative_tokens": 2}'
          ```
    """
    yield from refusals(world, "wrong-draft")
    for server in world.servers:
        draft = server.draft
        if draft and draft.method and not server.block.directive("fails"):
            fault = _wrong_head(server, draft) or _wrong_method(analysis, server, draft)
            yield from filter(None, [fault])


def _wrong_head(server: Server, draft: Draft) -> Fault | None:
    """An MTP head belongs to the very model that is served."""
    served = server.serve.source or UNKNOWN
    if draft.method != "mtp":
        return None
    source = draft.source or served
    is_sibling = source != served and source.partition("/")[0] == served.partition("/")[0]
    if (
        is_sibling
        and UNKNOWN not in served
        and not re.search(r"(?i)mtp|assist|draft|nextn", source)
    ):
        message = f"the MTP layers come from {code(source)}, but {code(served)} is served"
        is_copy = source in served or served in source  # in another precision
        return Fault.at(draft, message, server, "name one model in both", certain=not is_copy)
    return None


def _wrong_method(analysis: PageAnalysis, server: Server, draft: Draft) -> Fault | None:
    named = method_named_by(draft.source or "")
    is_mtp_as_eagle = (named, draft.method) == ("mtp", "eagle")  # some servers run both alike
    if (
        named
        and named != draft.method
        and not is_mtp_as_eagle
        and draft.method in (*METHOD_NAMES, "eagle")
    ):
        message = f"the method is {code(draft.method)}, but the draft is {code(draft.source)}"
        fix = f"set the method to {code(named)}"
        return Fault.at(draft, message, fix=fix, certain=named != "mtp")
    # A draft whose name says nothing is only presumed to be a fast draft.
    is_sure = draft.method in METHOD_NAMES and (
        draft.method != "fast_draft" or analysis.page.method
    )
    line, taught = _methods_taught(analysis, server)
    if is_sure and taught and draft.method not in taught:
        message = f"this deploys {code(draft.method)}, but line {line} is about {code(taught[0])}"
        return Fault.at(draft, message, line, certain=analysis.is_walkthrough or taught != ["mtp"])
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
    """A speculative config has a misspelt key or method, or lacks a key that its method needs.

    If the method is not in the server's description, but does not look like a typo either, this is
    only a warning.

    Example:
          ```bash
        - vllm serve acme/chat -sc '{"method": "ngram", "num_speculative_token": 3}'
        + vllm serve acme/chat -sc '{"method": "ngram", "num_speculative_tokens": 3}'
          ```
    """
    return refusals(world, "speculative-config", Certainty.UNLISTED)
