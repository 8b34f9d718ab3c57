"""A command refers to something by another name than the one that it was created with.

This covers containers, images, conda environments and Helm releases. A name is reported if it looks
like a typo of one that the page made, or if the page never uses the name that it made. So is the
URL of a model's web page, where a flag or a variable wants the model's id.

Example:
      ```bash
      docker run -d --name chat-server acme/app
    - docker stop chat
    + docker stop chat-server
      ```
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.registry import WARNING, Fault, page_rule
from runthrough.pages.spans import Line
from runthrough.programs.messages import code
from runthrough.spelling import near_miss_in_letters


class Kind(NamedTuple):
    """Each pattern is matched against a command, and its group is the name."""

    noun: str
    made: str
    used: str


_NAME = r"([A-Za-z][\w./:-]*)(?: |$)"
_KINDS = (
    Kind(
        "container",
        rf"(?:docker|podman) (?:run|create) (?:.* )?--name[ =]{_NAME}",
        rf"(?:docker|podman) (?:stop|rm|kill|start|restart|logs|exec) (?:-[fit]+ )*{_NAME}",
    ),
    Kind(
        "environment",
        rf"(?:conda|mamba) create (?:.* )?(?:-n|--name) {_NAME}",
        rf"(?:conda|mamba) activate (?!base$){_NAME}",
    ),
    Kind(
        "Helm release",
        rf"helm (?:install|upgrade --install|upgrade -i|upgrade(?=.* --install)) {_NAME}",
        rf"helm (?:uninstall|delete|status) {_NAME}",
    ),
)
_PROGRAMS = ("docker", "podman", "conda", "mamba", "helm", "sudo")
_STANDS_FOR_ANY = re.compile(r"(?=.*\d)[0-9a-f]+|[A-Z_]+|(?i:(?:your|my|xx).*|.*[_-](?:id|name))")
_MODEL_PAGE = re.compile(r"https://huggingface\.co/([\w.-]+/[\w.-]+)/?")
_MODEL_SETTING = re.compile(r"(?i)-*model(?:[-_](?:id|name\w*))?")
_MAX_NAMES = 300


@page_rule(WARNING)
def unknown_name(analysis: PageAnalysis) -> Iterator[Fault]:
    for kind in _KINDS:
        made = _names(analysis, kind.made)
        used = _names(analysis, kind.used) if made else []
        yield from _compare(analysis, kind.noun, made, used)
    yield from _images(analysis)
    if "//huggingface.co/" in analysis.code_text:
        yield from _web_pages_as_models(analysis)


def _names(analysis: PageAnalysis, pattern: str) -> list[Line]:
    names = []
    for _, command in analysis.commands:
        if command.name in _PROGRAMS:
            text = " ".join(word.raw for word in command.words).removeprefix("sudo ")
            if found := re.match(pattern, text):
                word = next(each for each in command.words[1:] if each.raw.endswith(found[1]))
                names.append(Line.at(word.span_of(found[1]), found[1]))
    return names[:_MAX_NAMES]


def _compare(
    analysis: PageAnalysis, noun: str, made: list[Line], used: list[Line]
) -> Iterator[Fault]:
    for name in used:
        if any(each.text == name.text for each in made) or _STANDS_FOR_ANY.fullmatch(name.text):
            continue
        earlier = {each.text: each for each in made if each.number < name.number}
        unused = [each for each in earlier if all(use.text != each for use in used)]
        meant = near_miss_in_letters(name.text, earlier)
        # The text, or a command of some other form, may introduce the name.
        mentions = re.findall(rf"(?<![\w./-]){re.escape(name.text)}(?![\w./-])", analysis.code_text)
        is_introduced = len(mentions) > sum(each.text == name.text for each in used)
        if not meant and len(unused) == 1 and not is_introduced:
            meant = None if f"`{name.text}`" in analysis.prose_text else unused[0]
        if meant:
            yield _fault(noun, name, earlier[meant])


def _images(analysis: PageAnalysis) -> Iterator[Fault]:
    """An image may come from a registry, so only a typo, or a variant of an unused one, counts."""
    built = _names(analysis, rf"(?:docker|podman) build (?:.* )?(?:-t|--tag) {_NAME}")
    for world in analysis.worlds if built else ():
        for container in world.containers:
            image = Line.at(container.image.span, container.image.text.removesuffix(":latest"))
            earlier = {e.text.removesuffix(":latest"): e for e in built if e.number < image.number}
            if not container.image.known or image.text in earlier:
                continue
            stem = re.escape(image.text.partition(":")[0])
            retagged = (
                name
                for name, made in earlier.items()
                if re.fullmatch(rf"(?:[\w-]+[-_])?{stem}(?::.*)?", name) and "/" not in name
                if analysis.code_text.count(made.text) == 1
            )
            if meant := near_miss_in_letters(image.text, earlier) or next(retagged, None):
                yield _fault("image", image, earlier[meant])


def _web_pages_as_models(analysis: PageAnalysis) -> Iterator[Fault]:
    for _, command in analysis.commands:
        for before, word in pairwise(command.words):
            name, _, value = word.raw.rpartition("=")
            found = _MODEL_PAGE.fullmatch(value.strip("\"'"))
            if found and _MODEL_SETTING.fullmatch(name or before.raw):
                message = f"{code(found[0])} is the model's web page, and not its id"
                yield Fault(word, message, fix=f"write {code(found[1])}")


def _fault(noun: str, name: Line, meant: Line) -> Fault:
    made = f"line {meant.number} made {code(meant.text)}"
    message = f"no step made the {noun} {code(name.text)}: {made}"
    return Fault(name, message, meant, f"write {code(meant.text)}", cause=(noun, name.text))
