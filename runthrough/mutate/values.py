"""Plants faults in what a command names: drafts, paths, mounts, ports, models and endpoints."""

import re
from collections.abc import Iterator
from itertools import pairwise

from runthrough.mutate.mutant import Mutant
from runthrough.mutate.source import Source
from runthrough.mutate.targets import Target, find_in_word
from runthrough.syntax.syntax import Word

_PATH_ROLES = ("model_path", "draft_path", "config", "repository", "output")
_PATH = re.compile(r"(?=.*\w)[\w./\\:][\w./\\:-]*")
_MOUNT = re.compile(r'"?(\$[({]\w+[)}])/([\w-]+):(/\w+)/?(:r[ow])?')
_LOCAL = r"(?:localhost|127\.0\.0\.1)"
_ASKED_MODEL = r"""(?:\\?"model\\?": ?\\?"|\bmodel(?:_name)? ?= ?["'])([\w./-]+)"""


def plant(source: Source) -> Iterator[Mutant]:
    for target in source.commands:
        yield from _drafts(source, target)
        yield from _paths(source, target)
        yield from _new_folder(source, target)
        yield from _mounts(source, target)
        if target.serves:
            yield from _server(source, target)
    for target in source.commands + source.python:
        if _is_client(target) and source.follows_server(target) and not target.serves:
            yield from _request(source, target)


def _is_client(target: Target) -> bool:
    if any(invocation.program.does == "request" for invocation in target.invocations):
        return True
    is_body = any(each.name == "body" for c in target.commands for each in c.assignments)
    return is_body or re.search(rf"{_LOCAL}:|\bclient\.", target.text) is not None


def _values_of(target: Target, *roles: str) -> list[Word]:
    return [flag.value for flag in target.flags_for(*roles) if flag.value]


def _words_after(target: Target, *names: str) -> list[Word]:
    return [word for before, word in pairwise(target.words) if before.raw in names]


def _drafts(source: Source, target: Target) -> Iterator[Mutant]:
    for flag in target.flags_for("draft_source", "draft_path", "speculative_config"):
        yield source.remove_flag("drop-draft", target, flag)
    names = list(target.values_for("draft_source"))
    for config in _values_of(target, "speculative_config"):
        names += find_in_word(config, r'"model": ?"([\w./-]+)')
    for span, name in names:
        yield source.replace("change-draft", span, source.rename(name))


def _paths(source: Source, target: Target) -> Iterator[Mutant]:
    paths, uses_docker = _values_of(target, *_PATH_ROLES), "docker" in target.text
    # A server that downloads its own model works in any folder, unless that folder is a mount.
    affects_reader = uses_docker or not (target.serves and any(target.values_for("source")))
    for word in paths + _words_after(target, "python", "python3", "-o") if affects_reader else ():
        name = re.split(r"[/\\]", word.raw.rstrip("/"))[-1]
        if _PATH.fullmatch(word.raw) and source.occurs_elsewhere(name, target):
            yield source.replace("change-path", word.span, source.rename(word.raw))
    if not uses_docker and any(":/models" in each.text for each in source.commands):
        for word in paths:
            for span, _ in find_in_word(word, r"^(\./|c:\\|(?=models))"):
                yield source.replace("container-path", span, "/")


def _new_folder(source: Source, target: Target) -> Iterator[Mutant]:
    """Adds a `cd` into a folder that was just made, which moves every later path."""
    command, row = target.commands[0], target.rows[0]
    if len(target.commands) > 1 or command.name != "mkdir" or row.number == target.block.line + 1:
        return
    if command.last.raw.isalnum() and source.occurs_elsewhere(command.last.raw, target):
        indent = row.text.partition("mkdir")[0]
        yield Mutant("change-folder", {row.number: [row.text, f"{indent}cd {command.last.raw}"]})


def _mounts(source: Source, target: Target) -> Iterator[Mutant]:
    for word in _words_after(target, "-v", "--volume"):
        mount = _MOUNT.match(word.raw)
        if mount is None or not re.search(rf" {mount[3]}\b", target.text):
            continue
        root, folder, destination, mode = mount.groups()
        wrong = {3: source.rename(destination)}
        if source.occurs_elsewhere(folder, target):
            wrong |= {1: "$(pwd)" if "HOME" in root else "${HOME}", 2: source.rename(folder)}
        if mode == ":rw":
            wrong[4] = ":ro"
        for group, new in wrong.items():
            yield source.replace("change-mount", word.part(*mount.span(group)), new)


def _server(source: Source, target: Target) -> Iterator[Mutant]:
    published = _words_after(target, "-p", "--publish")
    for word in published:
        for span, port in find_in_word(word, r"\d:(\d+)$"):
            yield source.replace("change-port", span, _other_port(port))
    # If another block offers a server too, a request could be meant for that one.
    servers = [s for s in source.commands if s.serves and s.block.language == target.block.language]
    if len(servers) > 1 and not source.page.settings:
        return
    for word in published + _values_of(target, "port"):
        for span, port in find_in_word(word, r"^(?:\d+\.[\d.]+:)?(\d+)(?![\d.])"):
            if source.occurs_elsewhere(port, target):
                yield source.replace("change-port", span, _other_port(port))
    for span, name in target.values_for("name"):
        if source.occurs_elsewhere(name, target):
            yield source.replace("change-model", span, source.rename(name))


def _request(source: Source, target: Target) -> Iterator[Mutant]:
    for span, port in target.find(rf"(?:{_LOCAL}:|--port )(\d+)"):
        yield source.replace("change-port", span, _other_port(port))
    for span, name in (*target.find(_ASKED_MODEL), *target.values_for("name")):
        yield source.replace("change-model", span, source.rename(name))
    for span, _ in target.find(rf"(?:{_LOCAL}:\d+|--endpoint )(/v[13])\b"):
        yield source.replace("change-endpoint", span, source.choose("", ["/v2", "/v4", ""]))
    for span, path in target.find(rf"(?:{_LOCAL}:\d+|--endpoint )/v\d/([a-z/]+)"):
        yield source.replace("change-endpoint", span, source.misspell(path))
    for span, setting in target.find(r'(\\?"num_assistant_tokens\\?": [1-9])'):
        quote = setting.partition("num")[0]
        both = f"{quote}assistant_confidence_threshold{quote}: 0.4, {setting}"
        yield source.replace("refused-parameter", span, both)


def _other_port(port: str) -> str:
    """Returns a port that nothing else on the machine is likely to hold."""
    return str(20_000 + int(port[:5]) % 10_000 + 81)
