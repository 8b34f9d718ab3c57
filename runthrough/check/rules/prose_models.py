"""Rules about models that the text names, and the commands contradict."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from runthrough.check.analysis import PageAnalysis
from runthrough.check.facts import Call
from runthrough.check.rules.registry import Fault, rule, system_rule
from runthrough.check.rules.statements import headings_of, is_hedged, said_of, sentences
from runthrough.check.world import World
from runthrough.pages.model import Prose, Section
from runthrough.programs.arguments import UNKNOWN, Argument
from runthrough.programs.description import Catalog
from runthrough.programs.messages import code, listing
from runthrough.programs.models import is_local
from runthrough.spelling import near_miss_in_letters, one_typo_apart

_ID = r"[A-Za-z][\w.-]{1,60}/[\w.-]{1,100}\w"
_MODEL = re.compile(rf"(?:(?<=huggingface\.co/)|(?<![\w/.~$-])){_ID}(?![\w/-]|:\w)")
_LINK = re.compile(rf"\[`?({_ID})`?\]\(https://huggingface\.co/({_ID})/?\)")
_NOT_A_MODEL = re.compile(
    r"\.(?:py|json|ya?ml|md|txt|sh|jinja|xml|bin|pbtxt|html|png|svg|jpe?g)$"
    r"|/[^-]*$|^(?:docs|datasets|spaces|collections|blog|papers|models)/|\.(?:com?|ai|org|io)/"
)
_ROLE_AFTER = re.compile(
    r"[`)*]*,? (?:as|is|will be) (?:a |an |the |our |its )?(draft|main|target)\b"
)
_ROLE_BEFORE = re.compile(
    r"\b(draft|main|target)(?: model)?[*:]*(?: is| will be)?[ *\[`(]*$", re.IGNORECASE
)
_PROMISES = re.compile(
    r"\b(?:let's|we will|we'll|we use|we picked|this (?:demo|example|page))\b", re.IGNORECASE
)
_SIZE = re.compile(r"(?<![\d.])\d{1,4}(?:\.\d{1,2})?[Bb](?![a-zA-Z])")
_OFFERS_ANOTHER = re.compile(
    r"^\W*(?:or|alternatively)\b|^#.*\b(?:for|to)\b.*\b(?:use|run|try|pass|swap|set)\b"
    r"|^#.*\b(?:too|also|swap|switch|smaller|larger|bigger|instead)\b"
    r"|\b(?:distill|deriv|tun|quanti[sz]|prun|convert|train)ed (?:from|on)\b|\bbased on\b",
    re.IGNORECASE,
)
_MOST_MODELS = 100
_SAME_IN_BOTH = "name the same model in both"


class Used(NamedTuple):
    """A model that a command exports, serves or asks for."""

    name: str
    line: int
    is_draft: bool


def _models_by_section(world: World) -> dict[Section, list[Used]]:
    found = []
    for invocation in world.invocations:
        for role in ("source", "draft_source"):
            if (model := invocation.role(role)) and not is_local(model.text):
                found.append((Used(model.text, model.line, role != "source"), invocation.block))
    for server in world.servers:
        if server.draft and server.draft.source and not is_local(server.draft.source):
            found.append((Used(server.draft.source, server.draft.line, True), server.block))
    within: dict[Section, list[Used]] = {}
    for used, block in found:
        for section in block.section.lineage():
            within.setdefault(section, []).append(used)
    return {section: models[:_MOST_MODELS] for section, models in within.items()}


def _models_in(sentence: str, used: list[str], catalog: Catalog) -> list[re.Match[str]]:
    """Much has a slash in it. A model is known by its link, its owner, or a number in its name."""
    owners = {name.partition("/")[0].lower() for name in used}
    models = []
    for match in _MODEL.finditer(sentence) if "/" in sentence else ():
        before, (owner, _, leaf) = sentence[: match.start()], match[0].partition("/")
        is_set_off = before.endswith("`") or match[0] == sentence
        is_model = before.endswith("huggingface.co/") or owner.lower() in owners
        is_other = _NOT_A_MODEL.search(match[0]) or catalog.for_image(match[0])
        if (is_model or (is_set_off and re.search(r"\d", leaf))) and not is_other:
            models.append(match)
    return models


def _leaf(name: str) -> str:
    return name.rpartition("/")[2].lower()


def _is_conversion(original: str, used: str) -> bool:
    """`Org/Model-int4-ov` stands for `Maker/Model`."""
    return original.partition("/")[0] != used.partition("/")[0] and _leaf(original) in _leaf(used)


@system_rule("prose")
def prose_model(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    r"""The text, a tab or a comment names one model, and the commands use another.

    Example:
          We use `acme/nano-135m` as the draft model.

          ```bash
          specserve export --source_model acme/chat-7b --model_repository_path models \
        -   --draft_source_model acme/tiny-360m
        +   --draft_source_model acme/nano-135m
          ```
    """
    within = _models_by_section(world)
    for prose in analysis.page.prose if within else ():
        if "/" in prose.text:
            near = next(within[s] for s in prose.section.lineage() if s in within)
            for sentence in sentences(prose.text):
                yield from _announced(analysis, prose, sentence, near)
    for invocation in world.invocations:
        source = invocation.role("source")
        draft = invocation.role("speculative_config") or invocation.role("draft_source")
        if source and source.known and not invocation.elided and (not draft or draft.known):
            yield from _introduced(analysis, invocation, source)


def _announced(
    analysis: PageAnalysis, prose: Prose, sentence: str, near: list[Used]
) -> Iterator[Fault]:
    """Sentences such as "X is the draft model" and "let's deploy X", and slips in a name."""
    matches = _models_in(sentence, [model.name for model in near], analysis.catalog)
    for match in matches:
        name = match[0]
        before = re.sub(r"\[[^\]]*\]\(https://huggingface.co/$", "", sentence[: match.start()])
        role = _ROLE_AFTER.match(sentence, match.end()) or _ROLE_BEFORE.search(before[-40:])
        is_draft = role is not None and role[1].lower() == "draft"
        used = [model for model in near if model.is_draft == is_draft]
        # A draft may be downloaded as any model is, to be loaded by its path.
        if any(m.name.lower() == name.lower() for m in (used if role and not is_draft else near)):
            continue
        if (meant := _typo_of(name, near)) and name.lower() not in analysis.code_words:
            used = [meant]
        elif not (role or _promises_unused_model(analysis, matches)) or is_hedged(match):
            continue
        if used and not any(UNKNOWN in m.name or _is_conversion(name, m.name) for m in used):
            what = f" as the {role[1].lower()} model" if role else ""
            yield Fault.at(
                prose.span_of(name),
                f"this names {code(name)}{what}, but line {used[0].line} uses "
                f"{listing(model.name for model in used)}",
                used[0].line,
                _SAME_IN_BOTH,
                cause=prose.line,
            )


def _promises_unused_model(analysis: PageAnalysis, matches: list[re.Match[str]]) -> bool:
    promises = _PROMISES.search(matches[0].string) is not None
    return promises and not any(match[0].lower() in analysis.code_words for match in matches)


def _typo_of(name: str, models: list[Used]) -> Used | None:
    """A letter dropped or swapped. A changed letter or digit is often a sibling model."""
    for model in models:
        if one_typo_apart(name, model.name) and near_miss_in_letters(name, [model.name]):
            is_changed = len(name) == len(model.name) and sorted(name) != sorted(model.name)
            return None if is_changed else model
    return None


def _introduced(analysis: PageAnalysis, invocation: Call, source: Argument) -> Iterator[Fault]:
    """The nearest words about this one command that name a model, or a model's size."""
    own = " ".join(word.raw for word in invocation.command.words) + f" {source.text}"
    for said in [*said_of(analysis, invocation), *headings_of(invocation.block)[:1]]:
        if "/" not in said.text and not _SIZE.search(said.text):
            continue
        is_command = said.text.lstrip("# ").startswith(invocation.command.name + " ")
        if _OFFERS_ANOTHER.search(said.text) or (is_command and said.text[0] == "#"):
            return
        matches = [
            match
            for sentence in sentences(said.text)
            for match in _models_in(sentence, [source.text], analysis.catalog)
        ]
        is_label = len(said.text.split()) <= 6 or said.number > invocation.block.line
        sizes = list(_SIZE.finditer(said.text)) if is_label else []
        if matches:
            # The words above a block may be about any command in it.
            scope = invocation.block.lines if said.number < invocation.block.line else ()
            text = " ".join([own, *(line.text for line in scope[:200])]).lower()
            yield from _compare_names(matches, said.number, source, text)
        elif sizes and _SIZE.search(own):
            stated = {size[0].upper() for size in sizes}
            if not any(
                re.search(rf"(?<![\d.]){re.escape(size)}", own.upper()) for size in stated
            ) and not is_hedged(sizes[0]):
                says = f"line {said.number} says {listing(sorted(stated))}"
                message = f"{says}, but this uses {code(source.text)}"
                yield Fault.at(source, message, said.number, _SAME_IN_BOTH)
        else:
            continue
        return


def _compare_names(
    matches: list[re.Match[str]], line: int, source: Argument, commands: str
) -> Iterator[Fault]:
    names = [match[0] for match in matches]
    if any(re.search(rf"{re.escape(name.lower())}(?![\w-])", commands) for name in names):
        return
    firm = [m[0] for m in matches if not is_hedged(m) or "recommend" in m.string[: m.start()]]
    if (
        firm
        and not (is_local(source.text) or source.text.endswith(".gguf"))
        and not any(_is_conversion(n, source.text) for n in names)
    ):
        # Text often names a family's base model, and then serves a quantised copy.
        is_base = any(_leaf(name) in _leaf(source.text) for name in names)
        message = f"line {line} names {listing(firm)}, but this uses {code(source.text)}"
        is_sure = not is_base and not any(map(is_hedged, matches))
        yield Fault.at(source, message, line, _SAME_IN_BOTH, certain=is_sure, cause=line)


@rule("prose")
def model_link(analysis: PageAnalysis) -> Iterator[Fault]:
    """A link's text names one model, but its URL points to another.

    Example:
        - [acme/chat-7b](https://huggingface.co/acme/chat-3b)
        + [acme/chat-7b](https://huggingface.co/acme/chat-7b)
    """
    for prose in analysis.page.prose:
        for link in _LINK.finditer(prose.text) if "](https://hug" in prose.text else ():
            if link[1].lower() != link[2].lower() and not link[2].endswith("/models"):
                message = f"this link reads {code(link[1])}, but leads to {code(link[2])}"
                # Organisations get renamed, and a link's text may be short for its model.
                read, led = (re.sub(r"[\W_]", "", _leaf(name)) for name in link.groups())
                if (read not in led or read == led) and not link[1].isupper():
                    span = prose.span_of(link[0], link.start())
                    yield Fault.at(span, message, certain=led not in read)
