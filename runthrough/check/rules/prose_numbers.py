"""Rules about numbers that the text or a comment states, and the commands contradict."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.facts import Call, Server
from runthrough.check.rules.claims import AGREE, Fact, Statement, claims, facts_about, statements_of
from runthrough.check.rules.registry import Fault, system_rule
from runthrough.check.world import World
from runthrough.programs.arguments import to_integer
from runthrough.programs.bodies import COUNT
from runthrough.programs.messages import code

_WORDS = ["single", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_N = rf"(?<![\w.,/-])[`*]{{0,2}}(\d[\d,]{{0,8}}k?|{'|'.join(_WORDS[1:])})[`*]{{0,2}}"
_CARD = r"(?:nvidia |amd )?(?:gpus?|[abh]\d{2,3}|gb\d00|mi\d{3}x?|l40s?)\b"
_AT_ONCE = r"(?:at a time|in parallel|in flight|at once|concurrent)"
# For each kind of number: words of which a sentence must have one, and the ways to state it.
_CLAIMS = {
    "requests": (
        ("requests", "prompts"),
        rf"{_N} (?!concurrent|parallel)(?:\w+ )?(?:requests|prompts)\b(?! {_AT_ONCE}| per)",
    ),
    "concurrency": (
        ("concurren", "requests", "prompts", "parallel "),
        rf"concurrency (?:of |is |= ?)?{_N}|{_N} (?:concurrent|parallel) (?:requests|clients|users)"
        rf"|{_N} (?:requests|prompts) {_AT_ONCE}",
    ),
    "draft_tokens": (
        (" token", "mtp-"),
        rf"{_N} (?:specul\w+|draft\w*|assistant|candidate|mtp) tokens?\b"
        rf"|\b(?:speculat|draft|propos)\w* {_N} tokens?\b|\bmtp-(\d)\b",
    ),
    "input_length": (("t tokens", "k/"), rf"{_N} (?:input|prompt) tokens|\((\d{{1,4}}k)/\d+k\)"),
    "output_length": (("t tokens", "k/"), rf"{_N} output tokens|\(\d{{1,4}}k/(\d+k)\)"),
    "port": (("port ",), r"\bport [`*]{0,2}(\d{2,5})\b"),
    "tensor_parallel": (
        ("tp", "tensor"),
        r"\btp ?[=-]? ?(\d{1,2})\b|tensor.parallel(?:ism| size)? (?:of |= ?)(\d{1,2})\b",
    ),
    "gpus": (
        ("gpu", "00", "h20", "mi3", "l40"),
        rf"(?<![\w.])(\d{{1,2}}) ?[x\xd7*]? ?{_CARD}|\dgb?\*(\d{{1,2}}) gpu|\b(single) {_CARD}",
    ),
}
_ROLES = ("requests", "concurrency", "input_length", "output_length", "tensor_parallel")
_NOT_THIS_COMMANDS_GPUS = re.compile(
    r"nodes|multi.node|\bper\b|\beach\b|replicas|\d ?[x*] ?\d+ ?[x*]|\bfit(?:s|ting)?\b"
    r"|enough|suffic|too (?:big|large)|\bbeyond\b|exceed|\bbut\b|out of memory|\boom\b|shard"
)


@system_rule("prose")
def prose_number(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """The text or a comment states a count or a port, and the command uses another.

    This covers the number of requests, concurrency, draft tokens, input and output lengths, GPUs
    and ports. A sentence that only offers an option ("you can", "up to", "by default") is not
    reported.

    Example:
          Send 100 requests:

          ```bash
        - vllm bench serve --model acme/chat --num-prompts 20
        + vllm bench serve --model acme/chat --num-prompts 100
          ```
    """
    for kind, facts in _numbers(world).items():
        cues, pattern = _CLAIMS[kind]
        mentions = re.compile("|".join(cues)).search
        for statement in statements_of(analysis):
            if mentions(statement.text) and facts_about(statement, facts):
                for line, matches, is_last in claims(statement, re.compile(pattern)):
                    about = facts_about(statement, facts, is_last)
                    yield from _compare(kind, statement, line, matches, about)


def _compare(
    kind: str, statement: Statement, line: int, matches: list[re.Match[str]], about: list[Fact]
) -> Iterator[Fault]:
    used = [to_integer(value) for fact in about for value in fact.values]
    said = {n for match in matches for n in _amounts(next(filter(None, match.groups())))}
    if not used or None in used or said.intersection(used):
        return
    if kind == "gpus" and _NOT_THIS_COMMANDS_GPUS.search(statement.text):
        return
    # A command may leave some of the machine's GPUs idle, but cannot use more than it has.
    fits = kind == "gpus" and min(said) > max(filter(None, used), default=0)
    message = f"line {line} says {code(matches[0][0].strip('(*`'))}, but this uses {used[0]}"
    # Only a label, or a sentence that leads straight to the command, is surely about it.
    is_direct = statement.is_label or len(statement.spans) > 1 or len(about) == 1
    is_sure = statement.is_label or (not fits and is_direct)
    yield Fault.at(about[0], message, line, AGREE, certain=is_sure)


def _amounts(text: str) -> set[int]:
    """`8k` may mean 8000 or 8192."""
    if text in _WORDS:
        return {_WORDS.index(text) + 1}
    number = to_integer(text.replace(",", "").removesuffix("k")) or 0
    return {number * 1000, number * 1024} if text.endswith("k") else {number}


def _numbers(world: World) -> dict[str, list[Fact]]:
    facts: dict[str, list[Fact]] = defaultdict(list)
    for invocation in world.invocations:
        for role in _ROLES if invocation.description.roles else ():
            if argument := invocation.role(role):
                facts[role].append(Fact.at(argument, invocation.block, argument.text))
    for server in world.servers:
        if server.draft and server.draft.tokens is not None:
            facts["draft_tokens"].append(Fact.at(server.draft, server.block, server.draft.tokens))
        facts["port"].append(_ports(server))
        if server.invocation and "tensor_parallel" in server.invocation.description.roles:
            facts["gpus"].append(_gpus(server.invocation))
    for request in world.requests:
        facts["port"].append(Fact.at(request, request.block, request.port))
        if type(count := request.body.get(COUNT)) is int:
            facts["draft_tokens"].append(Fact.at(request.span_of(COUNT), request.block, count))
    return {kind: sorted(found, key=lambda fact: fact.line) for kind, found in facts.items()}


def _ports(server: Server) -> Fact:
    """Any port that the command names, inside a container or out, may be the one meant."""
    ports = [str(port) for port in server.ports or ["unknown"]]
    for option in server.invocation.options if server.invocation else ():
        ports += [value.text for value in option.values if "port" in option.flag]
    if server.container:
        ports += [str(published.host) for published in server.container.start.published]
    return Fact.at(server.serve.port or server, server.block, *ports)


def _gpus(invocation: Call) -> Fact:
    roles = ("tensor_parallel", "data_parallel", "pipeline_parallel")
    sizes = [size for role in roles if (size := invocation.role(role))]
    has_more = invocation.open_ended or invocation.role("nodes") or invocation.role("settings")
    known = all(size.integer for size in sizes) and not has_more
    total = str(math.prod(size.integer or 1 for size in sizes)) if known else "unknown"
    return Fact.at(sizes[0] if sizes else invocation, invocation.block, total)
