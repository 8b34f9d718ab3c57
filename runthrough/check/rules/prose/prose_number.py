"""The text or a comment states a count or a port, and the command uses another.

This covers the number of requests, concurrency, draft tokens, input and output lengths, GPUs and a
model server's port. A sentence that only offers an option ("you can", "up to", "by default") is not
reported.

Example:
      Send 100 requests:

      ```bash
    - vllm bench serve --model acme/chat --num-prompts 20
    + vllm bench serve --model acme/chat --num-prompts 100
      ```
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.facts import Call
from runthrough.check.rules.prose.claims import (
    AGREE,
    Claim,
    Fact,
    Passage,
    claims,
    facts_about,
    facts_within,
    passages,
)
from runthrough.check.rules.registry import WARNING, Fault, system_rule
from runthrough.check.world import World
from runthrough.programs.arguments import UNKNOWN, to_integer
from runthrough.programs.messages import code

_WORDS = ["single", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_N = rf"(?<![\w.,/-])[`*]{{0,2}}(\d[\d,]{{0,8}}k?|{'|'.join(_WORDS[1:])})[`*]{{0,2}}"
_CARD = r"(?:nvidia |amd )?(?:gpus?|[abh]\d{2,3}|gb\d00|mi\d{3}x?|l40s?)\b"
_AT_ONCE = r"(?:at a time|in parallel|in flight|at once|concurrent)"
# Each kind of number has a word that a passage must hold, which is quick to seek, and a pattern.
_CLAIMS = {
    "requests": (
        "requests|prompts",
        rf"{_N} (?!concurrent|parallel)(?:\w+ )?(?:requests|prompts)\b(?! {_AT_ONCE}| per|/)",
    ),
    "concurrency": (
        "concurren|requests|prompts|parallel ",
        rf"concurrency (?:of |is |= ?)?{_N}|{_N} (?:concurrent|parallel) (?:requests|clients|users)"
        rf"|{_N} (?:requests|prompts) {_AT_ONCE}",
    ),
    "draft_tokens": (
        " token|mtp-",
        rf"{_N} (?:specul\w+|draft\w*|assistant|candidate|mtp) tokens?\b"
        rf"|\b(?:speculat|draft|propos)\w* {_N} tokens?\b|\bmtp-(\d)\b",
    ),
    "input_length": ("t tokens|k/", rf"{_N} (?:input|prompt) tokens|\((\d{{1,4}}k)/\d+k\)"),
    "output_length": ("t tokens|k/", rf"{_N} output tokens|\(\d{{1,4}}k/(\d+k)\)"),
    "port": ("on port ", r"\bon port [`*]{0,2}(\d{2,5})\b"),
    "tensor_parallel": (
        "tp|tensor",
        r"\btp ?[=-]? ?(\d{1,2})\b|tensor.parallel(?:ism| size)? (?:of |= ?)(\d{1,2})\b",
    ),
    "gpus": (
        "gpu|00|h20|mi3|l40",
        rf"(?<![\w.])(\d{{1,2}}) ?[x\xd7*]? ?{_CARD}|\dgb?\*(\d{{1,2}}) gpu|\b(single) {_CARD}",
    ),
}
_ROLES = ("requests", "concurrency", "input_length", "output_length", "tensor_parallel")
# A page names many ports, machines and layouts, so these count only just above their command.
_ONLY_AS_LEAD_IN = ("port", "gpus", "tensor_parallel")
_OTHER_GPUS = re.compile(
    r"nodes|multi.node|\bper\b|\beach\b|replicas|\d ?[x*] ?\d+ ?[x*]|\bfit(?:s|ting)?\b"
    r"|enough|suffic|too (?:big|large)|\bbeyond\b|exceed|\bbut\b|out of memory|\boom\b|shard"
)


@system_rule(WARNING)
def prose_number(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    for kind, facts in _numbers(world).items():
        cue, pattern = map(re.compile, _CLAIMS[kind])
        for passage in passages(analysis):
            if not cue.search(passage.text) or (
                kind == "gpus" and _OTHER_GPUS.search(passage.text)
            ):
                continue
            for claim in claims(passage, pattern):
                yield from _compare(analysis, kind, claim, _subject(kind, passage, claim, facts))


def _subject(kind: str, passage: Passage, claim: Claim, facts: list[Fact]) -> list[Fact]:
    is_heading = passage.line == passage.section.start
    if kind in _ONLY_AS_LEAD_IN and not is_heading:
        return facts_within(passage, passage.introduced, facts)
    return facts_about(passage, claim, facts)


def _compare(analysis: PageAnalysis, kind: str, claim: Claim, about: list[Fact]) -> Iterator[Fault]:
    used = [to_integer(fact.value) for fact in about]
    said = {n for match in claim.matches for n in _amounts(next(filter(None, match.groups())))}
    if not used or None in used or said.intersection(used):
        return
    if kind == "port" and any(str(n) in fact.block.text for n in said for fact in about):
        return  # The command has more than one port.
    if kind == "gpus" and min(said) > max(filter(None, used), default=0) and about[0].block.lead_in:
        return  # A command may leave some of the machine's GPUs idle.
    says = f"line {claim.line} says {code(claim.matches[0][0].strip('(*`'))}"
    related = analysis.page.span_of_line(claim.line)
    yield Fault(about[0], f"{says}, but this uses {used[0]}", related, AGREE)


def _amounts(text: str) -> set[int]:
    """`8k` may mean 8000 or 8192."""
    if text in _WORDS:
        return {_WORDS.index(text) + 1}
    number = to_integer(text.replace(",", "").removesuffix("k")) or 0
    return {number * 1000, number * 1024} if text.endswith("k") else {number}


def _numbers(world: World) -> dict[str, list[Fact]]:
    facts: dict[str, list[Fact]] = defaultdict(list)
    for call in world.invocations:
        for role in _ROLES if call.program.roles else ():
            if argument := call.role(role):
                facts[role].append(Fact.at(argument, call.block, argument.text))
    for server in world.servers:
        if server.draft and server.draft.tokens is not None:
            facts["draft_tokens"].append(Fact.at(server.draft, server.block, server.draft.tokens))
        if server.invocation and server.ports:
            facts["port"].append(Fact.at(server.port_span, server.block, server.ports[0]))
        if server.invocation and "tensor_parallel" in server.invocation.program.roles:
            facts["gpus"].append(_gpus(server.invocation))
    for request in world.requests:
        if type(count := request.body.get("num_assistant_tokens")) is int:
            span = request.span_of("num_assistant_tokens")
            facts["draft_tokens"].append(Fact.at(span, request.block, count))
    return {kind: sorted(found, key=lambda fact: fact.line) for kind, found in facts.items()}


def _gpus(call: Call) -> Fact:
    roles = ("tensor_parallel", "data_parallel", "pipeline_parallel")
    sizes = [size for role in roles if (size := call.role(role))]
    may_have_more = call.open_ended or call.role("nodes") or call.role("settings")
    is_known = all(size.integer for size in sizes) and not may_have_more
    total = math.prod(size.integer or 1 for size in sizes) if is_known else UNKNOWN
    return Fact.at(sizes[0] if sizes else call, call.block, total)
