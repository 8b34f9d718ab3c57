r"""The text, a heading, a tab or a comment names one model or size, and the commands use another.

Example:
      We use `acme/nano-135m` as the draft model.

      ```bash
      specserve export --source_model acme/chat-7b --model_repository_path models \
    -   --draft_source_model acme/tiny-360m
    +   --draft_source_model acme/nano-135m
      ```
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from runthrough.check.analysis import PageAnalysis, once_per_page
from runthrough.check.facts import Call
from runthrough.check.rules.registry import WARNING, Fault, system_rule
from runthrough.check.rules.wording import headings, introductions, is_hedged, sentences
from runthrough.check.world import World
from runthrough.pages.model import Block, Prose, Section
from runthrough.pages.spans import Line, Span
from runthrough.programs.arguments import UNKNOWN, Argument
from runthrough.programs.messages import code, listing
from runthrough.programs.models import is_local
from runthrough.spelling import near_miss_in_letters

_MODEL = re.compile(
    r"(?:(?<=huggingface\.co/)|(?<![\w/.~$-]))[A-Za-z][\w.-]{1,60}/[\w.-]{1,100}\w(?![\w/-]|:\w)"
)
_NOT_A_MODEL = re.compile(
    r"\.(?:py|json|ya?ml|md|txt|sh|jinja|xml|bin|pbtxt|html|png|svg|jpe?g)$"
    r"|/[^-]*$|^(?:docs|datasets|spaces|collections|blog|papers|models)/|\.(?:com?|ai|org|io)/"
)
_ROLE_AFTER = re.compile(
    r"[`)*]*,? (?:as|is|will be) (?:an? |the |our |its )?(draft|main|target)\b"
)
_ROLE_BEFORE = re.compile(r"(?i)\b(draft|main|target)(?: model)?[*:]*(?: is| will be)?[ *\[`(]*$")
_PROMISES = re.compile(
    r"(?i)\b(?:let's|we will|we'll|we use|we picked|this (?:demo|example|page))\b"
)
_SIZE = re.compile(r"(?<![\d.])(\d{1,4}(?:\.\d{1,2})?)[Bb](?![a-zA-Z])")
_OFFERS_ANOTHER = re.compile(
    r"(?i)^\W*(?:or|alternatively)\b|^#.*\b(?:for|to)\b.*\b(?:use|run|try|pass|swap|set)\b"
    r"|^#.*\b(?:too|also|swap|switch|smaller|larger|bigger|instead)\b"
    r"|\b(?:distill|deriv|tun|quanti[sz]|prun|convert|train)ed (?:from|on)\b|\bbased on\b"
)
_MAX_MODELS = 100
_MAX_LABEL_WORDS = 6
_FIX = "name the same model in both"


class Used(NamedTuple):
    """A command exports, serves or asks for this model."""

    name: str
    span: Span
    is_draft: bool


@system_rule(WARNING)
def prose_model(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    within = _models_by_section(world)
    for prose in analysis.page.prose if within else ():
        if "/" in prose.text and _MODEL.search(prose.text):
            nearest = next(within[each] for each in prose.section.lineage() if each in within)
            for sentence in sentences(prose.text):
                yield from _announced(analysis, prose, sentence, nearest[:_MAX_MODELS])
    for call in world.invocations:
        source = call.role("source")
        draft = call.role("speculative_config") or call.role("draft_source")
        # A data set is often introduced by the name of the model that it is for.
        if "--repo-type" in call.given or call.elided:
            continue
        if source and source.known and (not draft or draft.known):
            yield from _introduced(analysis, call, source)
    yield from _copied_sections(analysis)


def _models_by_section(world: World) -> dict[Section, list[Used]]:
    found = []
    for call in world.invocations:
        for role in ("source", "draft_source"):
            if (model := call.role(role)) and not is_local(model.text):
                found.append((Used(model.text, model.span, role != "source"), call.block))
    for server in world.servers:
        if server.draft and server.draft.source and not is_local(server.draft.source):
            found.append((Used(server.draft.source, server.draft.span, True), server.block))
    within = defaultdict(list)
    for used, block in found:
        for section in block.section.lineage():
            within[section].append(used)
    return within


def _models_in(analysis: PageAnalysis, sentence: str, used: list[str]) -> list[re.Match[str]]:
    """Much has a slash in it. A model is known by its link, its owner, or a number in its name."""
    owners = {name.partition("/")[0].lower() for name in used}
    models = []
    for match in _MODEL.finditer(sentence) if "/" in sentence else ():
        before, (owner, _, leaf) = sentence[: match.start()], match[0].partition("/")
        is_set_off = before.endswith("`") or match[0] == sentence
        is_model = before.endswith("huggingface.co/") or owner.lower() in owners
        is_other = _NOT_A_MODEL.search(match[0]) or analysis.catalog.for_image(match[0])
        if (is_model or (is_set_off and re.search(r"\d", leaf))) and not is_other:
            models.append(match)
    return models


def _is_copy(original: str, used: str) -> bool:
    """`Org/Model-int4` is a converted or quantized copy of `Maker/Model`."""
    ours, theirs = (name.rpartition("/")[2].lower() for name in (original, used))
    return ours in theirs


def _announced(
    analysis: PageAnalysis, prose: Prose, sentence: str, near: list[Used]
) -> Iterator[Fault]:
    """This covers sentences such as "X is the draft model" and "let's deploy X", and typos."""
    matches = _models_in(analysis, sentence, [model.name for model in near])
    is_in_code = any(match[0].lower() in _code_words(analysis) for match in matches)
    for match in matches:
        name = match[0]
        role = _role_of(match)
        is_draft = role == "draft"
        used = [model for model in near if model.is_draft == is_draft]
        # A draft may be downloaded as any model is, to be loaded by its path.
        if any(m.name.lower() == name.lower() for m in (used if role and not is_draft else near)):
            continue
        is_promised = role or (_PROMISES.search(sentence) and not is_in_code)
        may_be_used = any(UNKNOWN in each.name or _is_copy(name, each.name) for each in used)
        if (meant := _typo_of(name, near)) and name.lower() not in _code_words(analysis):
            used = [meant]
        elif not (is_promised and used) or may_be_used or is_hedged(match):
            continue
        what = f" as the {role} model" if role else ""
        uses = f"line {used[0].span.page_line} uses {listing(model.name for model in used)}"
        message = f"this names {code(name)}{what}, but {uses}"
        yield Fault(prose.span_of(name), message, used[0].span, _FIX, cause=prose)


def _role_of(name: re.Match[str]) -> str | None:
    """Returns `draft`, `main` or `target`, if the sentence gives the model that role."""
    before = re.sub(r"\[[^\]]*\]\(https://huggingface.co/$", "", name.string[: name.start()])
    role = _ROLE_AFTER.match(name.string, name.end()) or _ROLE_BEFORE.search(before[-40:])
    return role[1].lower() if role else None


def _typo_of(name: str, models: list[Used]) -> Used | None:
    """A letter is dropped or swapped. A changed letter or digit often names a sibling model."""
    for model in models:
        is_changed = len(name) == len(model.name) and sorted(name) != sorted(model.name)
        if not is_changed and near_miss_in_letters(name, [model.name]):
            return model
    return None


def _introduced(analysis: PageAnalysis, call: Call, source: Argument) -> Iterator[Fault]:
    """The nearest words about this one command that name a model, or a model's size, decide."""
    own = " ".join([*(word.raw for word in call.command.words), source.text])
    for said in [*introductions(analysis, call), *headings(call.block)[:1]]:
        if "/" not in said.text and not _SIZE.search(said.text):
            continue
        is_commented_out = said.text.startswith("#") and call.command.name in said.text.split()[:2]
        if is_commented_out or _OFFERS_ANOTHER.search(said.text):
            return
        is_above = said.number < call.block.line
        matches = [m for s in sentences(said.text) for m in _models_in(analysis, s, [source.text])]
        if matches:
            # The words above a block may be about any command in it.
            yield from _compare_names(matches, said, source, own + is_above * call.block.text)
            return
        is_label = not is_above or len(said.text.split()) <= _MAX_LABEL_WORDS
        if is_label and (size := _SIZE.search(said.text)) and (used := _SIZE.findall(own)):
            if {*used}.isdisjoint(_SIZE.findall(said.text)) and not is_hedged(size):
                says = f"line {said.number} says {code(size[0])}"
                yield Fault(source, f"{says}, but this uses {code(source.text)}", said, _FIX)
            return


def _compare_names(
    matches: list[re.Match[str]], said: Line, source: Argument, commands: str
) -> Iterator[Fault]:
    names = [match[0] for match in matches]
    if is_local(source.text) or source.text.endswith(".gguf") or any(map(is_hedged, matches)):
        return
    if any(_role_of(match) == "draft" for match in matches):
        return  # It is compared with the draft instead.
    if not any(name.lower() in commands.lower() or _is_copy(name, source.text) for name in names):
        message = f"line {said.number} names {listing(names)}, but this uses {code(source.text)}"
        yield Fault(source, message, said, _FIX, cause=said)


@once_per_page
def _copied_sections(analysis: PageAnalysis) -> list[Fault]:
    """A heading names one size, and the commands under it only that of a heading beside it."""
    sizes = {s: named for s in analysis.page.sections if (named := {*_SIZE.findall(s.title)})}
    blocks: dict[Section, list[Block]] = defaultdict(list)
    for block in analysis.page.blocks:
        if block.section in sizes and block.is_commands:
            blocks[block.section].append(block)
    faults = []
    for section, own in list(blocks.items())[:_MAX_MODELS]:
        found = [(line, m) for b in own for line in b.lines for m in _SIZE.finditer(line.text)]
        used = {match[1] for _, match in found}
        said = " ".join(prose.text for block in own for prose in block.lead_in)
        other = next((s for s in sizes if s.parent is section.parent and sizes[s] == used), None)
        if other and used.isdisjoint([*sizes[section], *_SIZE.findall(said)]):
            line, size = found[0]
            names = f"this names {code(size[0])}, as under line {other.line}"
            message = f"{names}, but its heading is {code(section.title)}"
            faults.append(Fault(line.part(*size.span()), message, section, _FIX))
    return faults


@once_per_page
def _code_words(analysis: PageAnalysis) -> set[str]:
    """Returns the words of the page's code, in lower case. A model's id is one word."""
    return set(re.findall(r"[\w./-]+", analysis.code_text.lower()))
