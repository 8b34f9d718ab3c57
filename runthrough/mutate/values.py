"""Faults in what a command names: drafts, paths, mounts, ports, models and endpoints."""

import re
from collections.abc import Iterator

from runthrough.mutate.mutant import Mutant
from runthrough.mutate.source import VALUE, Source, Statement, replaced, without

_DRAFT_ROLES = ("draft_source", "draft_path", "speculative_config")
_PATH_ROLES = ("model_path", "draft_path", "config", "repository", "output")
_PATH = r"((?=\S*\w)[\w./\\:-]++)(?!\S)"
_MOUNT = r"-v \"?(\$[({]\w+[)}])/([\w-]+):(/\w+)/?(:r[ow])?"
_LOCAL = r"(?:localhost|127\.0\.0\.1)"
_ASKED_MODEL = r"""(?:\\?"model\\?": ?\\?"|\bmodel(?:_name)? ?= ?["'])([\w./-]+)"""


def plant(source: Source) -> Iterator[Mutant]:
    for statement in source.commands:
        yield from _drafts(source, statement)
        yield from _paths(source, statement)
        yield from _mounts(source, statement)
        if statement.serves:
            yield from _server(source, statement)
    for statement in source.commands + source.python:
        is_client = re.search(rf"{_LOCAL}:|\bclient\.|^\$body", statement.text) or any(
            invocation.description.does == "request" for invocation in statement.invocations
        )
        if is_client and source.after_server(statement) and not statement.serves:
            yield from _request(source, statement)


def _drafts(source: Source, statement: Statement) -> Iterator[Mutant]:
    for row, match in statement.find(rf" ?{statement.flags_for(*_DRAFT_ROLES)} +{VALUE}"):
        yield without("drop-draft", statement, row, match)
    in_config = statement.find(
        rf"{statement.flags_for('speculative_config')}.*\"model\": ?\"([\w./-]+)"
    )
    for row, match in (*statement.given_for("draft_source"), *in_config):
        yield replaced("change-draft", row, match, source.rename(match[1]))


def _paths(source: Source, statement: Statement) -> Iterator[Mutant]:
    flags = statement.flags_for(*_PATH_ROLES)
    pulls_for_itself = statement.serves and any(statement.given_for("source"))
    for row, match in statement.find(rf"(?:{flags}|python3?| -o) +(?!-){_PATH}"):
        last = re.split(r"[/\\]", match[1].rstrip("/"))[-1]
        is_felt = not pulls_for_itself or "docker" in statement.text
        if is_felt and source.occurs_elsewhere(last, statement):
            yield replaced("change-path", row, match, source.rename(match[1]))
    for row, match in statement.find(rf"{flags} +(\./|c:\\|(?=models))"):
        if "docker" not in statement.text and any(":/models" in s.text for s in source.commands):
            yield replaced("container-path", row, match, "/")
    for row, match in statement.find(r"^(\s*)mkdir (?:-p )?(\w+)\s*$"):
        if (
            source.occurs_elsewhere(match[2], statement)
            and statement.block.lines[0].number < row.number
        ):
            yield Mutant("change-folder", {row.number: [row.text, f"{match[1]}cd {match[2]}"]})


def _mounts(source: Source, statement: Statement) -> Iterator[Mutant]:
    for row, match in statement.find(_MOUNT):
        root, folder, target, mode = match.groups()
        if not re.search(rf" {target}\b", statement.text):
            continue
        other_root = "$(pwd)" if "HOME" in root else "${HOME}"
        versions = [(1, other_root), (2, source.rename(folder)), (3, source.rename(target))]
        if mode == ":rw":
            versions.append((4, ":ro"))
        for group, new in versions:
            text = row.text[: match.start(group)] + new + row.text[match.end(group) :]
            if group > 2 or source.occurs_elsewhere(folder, statement):
                yield Mutant("change-mount", {row.number: [text]})


def _server(source: Source, statement: Statement) -> Iterator[Mutant]:
    """Only where no other block offers the same server, or a request could be meant for that."""
    rivals = [
        s for s in source.commands if s.serves and s.block.language == statement.block.language
    ]
    is_only = len(rivals) == 1 or bool(source.page.settings)
    for row, match in statement.find(r"-p (?:[\d.]+:)?\d+:(\d+)"):
        yield replaced("change-port", row, match, other_port(match[1]))
    if is_only:
        port = rf"(?:{statement.flags_for('port')} |-p (?:[\d.]+:)?)(\d+)(?![\d.])"
        for row, match in statement.find(port):
            if source.occurs_elsewhere(match[1], statement):
                yield replaced("change-port", row, match, other_port(match[1]))
        for row, match in statement.given_for("name"):
            if source.occurs_elsewhere(match[1], statement):
                yield replaced("change-model", row, match, source.rename(match[1]))


def _request(source: Source, statement: Statement) -> Iterator[Mutant]:
    for row, match in statement.find(rf"(?:{_LOCAL}:|--port )(\d+)"):
        yield replaced("change-port", row, match, other_port(match[1]))
    for row, match in (*statement.find(_ASKED_MODEL), *statement.given_for("name")):
        yield replaced("change-model", row, match, source.rename(match[1]))
    for row, match in statement.find(rf"(?:{_LOCAL}:\d+|--endpoint )(/v[13])\b"):
        yield replaced("change-endpoint", row, match, source.choose("", ["/v2", "/v4", ""]))
    for row, match in statement.find(rf"(?:{_LOCAL}:\d+|--endpoint )/v\d/([a-z/]+)"):
        yield replaced("change-endpoint", row, match, source.misspell(match[1]))
    for row, match in statement.find(r'((\\?")num_assistant_tokens\\?": [1-9])'):
        both = f"{match[2]}assistant_confidence_threshold{match[2]}: 0.4, {match[1]}"
        yield replaced("refused-parameter", row, match, both)


def other_port(port: str) -> str:
    """Well away from the ports that anything else on the machine is likely to hold."""
    return str(20_000 + int(port[:5]) % 10_000 + 81)
