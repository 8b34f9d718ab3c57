"""Tabs for different systems give one step a different model, draft or value, or one is empty.

Paths, ports and devices may differ, and so may the sampling settings of a request.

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

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from runthrough.check.analysis import PageAnalysis
from runthrough.check.facts import Call, Request
from runthrough.check.rules.registry import WARNING, Fault, page_rule
from runthrough.pages.model import Block, Page
from runthrough.pages.spans import Span
from runthrough.plan.labels import routes_named
from runthrough.programs.arguments import UNKNOWN, read_json
from runthrough.programs.messages import code
from runthrough.spelling import words

_MAY_DIFFER = words(
    "repository output model_path config settings bind port other_port host url device"
)
_MUST_BE_IN_BOTH = words("draft_source draft_path speculative_config prompt_lookup precision")
_DRAFT_FIELD = re.compile(r"assistant|tree_depth|branching_factor|ngram|specul")
_ENDS_TAB = re.compile(r"\s*(?::{3,}$|/{3,}$|=== |</Tab)")
_NOT_COMPARABLE = re.compile(rf'{UNKNOWN}|"\.?/|\\\\')


class Setting(NamedTuple):
    span: Span
    value: object
    is_required: bool = False  # in every tab, if one has it


class Action(NamedTuple):
    """An action is a call or a request, reduced to what the tabs must agree on."""

    span: Span
    settings: dict[str, Setting]
    is_whole: bool


@page_rule(WARNING)
def tabs_differ(analysis: PageAnalysis) -> Iterator[Fault]:
    yield from _empty_tabs(analysis.page)
    steps = [s for s in analysis.walkthrough.versions if all(block.tabs for block in s.blocks)]
    actions = _actions(analysis) if steps else {}
    for step in steps:
        versions = {tuple(blocks) for blocks in step.by_route.values()}
        for first, second in combinations(sorted(versions, key=lambda each: each[0].line), 2):
            ours, theirs = _by_kind(first, actions), _by_kind(second, actions)
            for kind in ours.keys() & theirs.keys():
                if len(ours[kind]) == len(theirs[kind]):
                    for one, other in zip(ours[kind], theirs[kind], strict=True):
                        yield from _compare(one, other)


def _empty_tabs(page: Page) -> Iterator[Fault]:
    filled = {tab for block in page.blocks for tab in block.tabs}
    groups = {tab.group for tab in filled}
    for tab in page.tabs:
        if tab.group in groups and tab not in filled and routes_named(tab.label):
            following = next((text for text in page.lines[tab.line :] if text.strip()), "")
            if _ENDS_TAB.match(following):
                message = f"the tab {code(tab.label)} is empty, but its neighbours have a step"
                yield Fault(tab, message, fix="give this system the step too")


def _actions(analysis: PageAnalysis) -> dict[Block, list[tuple[str, Action]]]:
    """Returns each block's actions, with their kinds."""
    actions: dict[Block, list[tuple[str, Action]]] = defaultdict(list)
    for call in analysis.invocations:
        if call.program.roles:
            modes = (option.flag for option in call.role_options("mode"))
            actions[call.block].append((" ".join([call.program.name, *modes]), _of_call(call)))
    requests = {each.span: each for world in analysis.worlds for each in world.requests}
    for request in requests.values():
        actions[request.block].append(("request", _of_request(request)))
    return actions


def _by_kind(
    blocks: tuple[Block, ...], actions: dict[Block, list[tuple[str, Action]]]
) -> dict[str, list[Action]]:
    by_kind = defaultdict(list)
    for block in blocks:
        for kind, action in actions.get(block, ()):
            by_kind[kind].append(action)
    return by_kind


def _of_call(call: Call) -> Action:
    roles = call.program.roles
    ignored = {flag for role in (*_MAY_DIFFER, "source", "name") for flag in roles.get(role, ())}
    ignored |= {*call.program.reads, *call.program.writes}
    required = {flag for role in _MUST_BE_IN_BOTH for flag in roles.get(role, ())}
    settings = {}
    for option in call.options:
        if option.flag not in ignored:
            text = " ".join(value.text for value in option.values)
            value = read_json(text).value if text.startswith("{") else text
            name = code(f"{option.flag}.{option.key}".rstrip("."))
            settings[name] = Setting(option.span, value, option.flag in required and not option.key)
    source = call.role("source")
    for name, argument in (("the model", source), ("the name", call.role("name") or source)):
        if argument:
            settings[name] = Setting(argument.span, argument.text)
    return Action(call.span, settings, not call.open_ended)


def _of_request(request: Request) -> Action:
    settings = {
        code(field): Setting(request.span_of(field), value, is_required=True)
        for field, value in request.body.items()
        if _DRAFT_FIELD.search(field)
    }
    return Action(request.span, settings, bool(request.body) and UNKNOWN not in request.body)


def _compare(first: Action, second: Action) -> Iterator[Fault]:
    fix = "make the two agree"
    for name in {**first.settings, **second.settings}:
        ours, theirs = first.settings.get(name), second.settings.get(name)
        if ours and theirs:
            if _differ(ours.value, theirs.value):
                there = f"{code(ours.value)} on line {ours.span.page_line}"
                message = f"{name} is {code(theirs.value)} here, but {there}"
                yield Fault(theirs.span, message, ours.span, fix)
        elif (given := ours or theirs) and given.is_required:
            lacking = second if ours else first
            if lacking.is_whole:
                message = f"line {given.span.page_line} has {name}, but this tab's step does not"
                yield Fault(lacking.span, message, given.span, fix)


def _differ(first: object, second: object) -> bool:
    """A value that is unknown, or that holds a path, is not compared."""
    texts = json.dumps([first, second], ensure_ascii=False, default=str)
    return None not in (first, second) and not _NOT_COMPARABLE.search(texts) and first != second
