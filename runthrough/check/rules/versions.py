"""The rule that compares one step's versions for different systems."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

from runthrough.check.analysis import PageAnalysis
from runthrough.check.facts import Call, Request
from runthrough.check.rules.registry import Fault, rule
from runthrough.pages.spans import Span
from runthrough.plan.labels import names_a_system
from runthrough.plan.systems import Versions
from runthrough.programs.arguments import UNKNOWN, read_json
from runthrough.programs.messages import code, listing

_PLACE_ROLES = (
    "repository",
    "output",
    "model_path",
    "config",
    "draft_path",
    "settings",
    "bind",
    "port",
    "other_port",
    "host",
    "url",
)
_MEANING_ROLES = (
    "source",
    "name",
    "draft_source",
    "speculative_config",
    "precision",
    "prompt_lookup",
)
_UNCOMPARABLE = re.compile(rf'{UNKNOWN}|"\.?/|\\\\')
_REQUEST_FLAGS = ("-f", "--fail", "--retry", "--retry-delay", "--retry-all-errors")


class Version(NamedTuple):
    """One route's share of a step."""

    route: str
    line: int
    invocations: dict[str, list[Call]]
    requests: list[Request]


@rule("page")
def tabs_differ(analysis: PageAnalysis) -> Iterator[Fault]:
    """One step does different things in the tabs for different systems.

    Paths and ports may differ. A different model, draft or value is an error. A flag that only one
    tab has is a warning, or an error on a page with `runthrough` front matter.

    Example:
          === "Linux"

              ```bash
              vllm serve acme/chat --max-model-len 8192
              ```

          === "Windows"

              ```bat
        -     vllm serve acme/chat --max-model-len 4096
        +     vllm serve acme/chat --max-model-len 8192
              ```
    """
    for step, versions in _versions(analysis):
        # Sections for different systems are often different scenarios as well.
        sections = {block.section for block in step.blocks}
        labelled = len(sections) == 1 and all(names_a_system(b) or b.tabs for b in step.blocks)
        for first, second in combinations(versions, 2):
            if step.by_route[first.route] != step.by_route[second.route]:
                for fault in _compare_versions(first, second, in_tabs=bool(step.blocks[0].tabs)):
                    is_sure = analysis.is_walkthrough or (fault.certain and labelled)
                    yield replace(fault, certain=is_sure, fix="make the two agree")


def _compare_versions(first: Version, second: Version, in_tabs: bool) -> Iterator[Fault]:
    for kind in {**first.invocations, **second.invocations}:
        ours, theirs = first.invocations.get(kind, []), second.invocations.get(kind, [])
        if len(ours) == len(theirs):
            for one, other in zip(ours, theirs, strict=True):
                yield from _compare_invocations(one, other)
        elif in_tabs and not (ours and theirs):
            lacking, line = (second, ours[0].line) if ours else (first, theirs[0].line)
            message = f"line {line} runs {code(kind)}, but this version of the step does not"
            yield Fault(lacking.line, message, line, certain=False, routes=(lacking.route,))
    if len(first.requests) == len(second.requests):
        for ours_sent, theirs_sent in zip(first.requests, second.requests, strict=True):
            yield from _compare_requests(ours_sent, theirs_sent)
    elif in_tabs and not (first.requests and second.requests):
        lacking, sent = (second, first.requests) if first.requests else (first, second.requests)
        message = f"line {sent[0].line} sends a request, but this version of the step does not"
        yield Fault(lacking.line, message, sent[0].line, certain=False, routes=(lacking.route,))


def _versions(analysis: PageAnalysis) -> Iterator[tuple[Versions, list[Version]]]:
    steps = {block: step for step in analysis.walkthrough.versions for block in step.blocks}
    versions: dict[Versions, dict[str, Version]] = {
        step: {
            name: Version(name, blocks[0].line, {}, []) for name, blocks in step.by_route.items()
        }
        for step in analysis.walkthrough.versions
    }
    for world, names in analysis.systems.items():
        for name in names:
            for invocation in world.invocations:
                step = steps.get(invocation.block)
                if step and name in step.by_route and invocation.description.roles:
                    modes = (option.flag for option in invocation.role_options("mode"))
                    kind = " ".join([invocation.description.name, *modes])
                    versions[step][name].invocations.setdefault(kind, []).append(invocation)
            for request in world.requests:
                step = steps.get(request.block)
                if step and name in step.by_route:
                    versions[step][name].requests.append(request)
    for step, by_route in versions.items():
        yield step, sorted(by_route.values(), key=lambda version: version.line)


def _settings(invocation: Call) -> dict[str, tuple[Span, object]]:
    description = invocation.description
    places = {flag for role in _PLACE_ROLES for flag in description.roles.get(role, ())}
    places |= {*description.reads, *description.writes}
    settings: dict[str, tuple[Span, object]] = {}
    for option in invocation.options:
        text = " ".join(value.text for value in option.values)
        value = "" if option.flag in places else read_json(text).value if text[:1] == "{" else text
        if option.flag not in places or option.flag in description.roles.get("draft_path", ()):
            settings[f"{option.flag}.{option.key}".rstrip(".")] = (option.span, value)
    if source := invocation.role("source"):
        settings.pop(invocation.flag_for("source"), None)
        settings["the model"] = (source.span, source.text)
    if name := invocation.role("name") or source:
        settings.pop(invocation.flag_for("name"), None)
        settings["the name"] = (name.span, name.text)
    return settings


def _compare_invocations(first: Call, second: Call) -> Iterator[Fault]:
    roles = first.description.roles
    telling = {flag for role in (*_MEANING_ROLES, "draft_path") for flag in roles.get(role, ())}
    ours, theirs = _settings(first), _settings(second)
    for flag in {**ours, **theirs}:
        if flag in ours and flag in theirs:
            (our_span, our_value), (span, value) = ours[flag], theirs[flag]
            if _differ(our_value, value):
                there = f"{code(our_value)} on line {our_span.page_line}"
                message = f"{flag} is {code(value)} here, but {there}"
                yield Fault.at(span, message, our_span, certain=flag not in roles.get("device", ()))
        elif not (first.open_ended or second.open_ended):
            span, lacking = (ours[flag][0], second) if flag in ours else (theirs[flag][0], first)
            message = (
                f"line {span.page_line} has {code(flag)}, but this version of the step does not"
            )
            yield Fault.at(lacking, message, span, certain=flag in telling)


def _differ(first: object, second: object) -> bool:
    """Values that are unknown, or that hold a path, are not compared."""
    texts = json.dumps([first, second], ensure_ascii=False, default=str)
    is_comparable = None not in (first, second) and not _UNCOMPARABLE.search(texts)
    return is_comparable and first != second


def _compare_requests(first: Request, second: Request) -> Iterator[Fault]:
    ours, theirs = first.body, second.body
    differ = f"this request and the one on line {first.line} differ in"
    if first.invocation and second.invocation:
        flags = [
            {option.flag for option in i.options} for i in (first.invocation, second.invocation)
        ]
        if differing := sorted((flags[0] ^ flags[1]).intersection(_REQUEST_FLAGS)):
            yield Fault.at(second, f"{differ} {listing(differing)}", first, certain=False)
    if {first.says_json, second.says_json} == {True, False} and first.posts and second.posts:
        yield Fault.at(second, f"{differ} their `Content-Type`", first, certain=False)
    if not ours or not theirs or UNKNOWN in ours or UNKNOWN in theirs:
        return
    shared = (key for key in ours if key in theirs and key not in ("messages", "prompt", "input"))
    changed = [key for key in shared if _differ(ours[key], theirs[key])]
    if differing := changed or sorted(ours.keys() ^ theirs.keys()):
        span, other = second.span_of(differing[0]), first.span_of(differing[0])
        yield Fault.at(span, f"{differ} {listing(differing)}", other, certain=bool(changed))
