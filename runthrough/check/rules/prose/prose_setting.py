"""The text gives a flag, a field or a weight format one value, and the command has another.

Example:
      The command below uses `--max-model-len 8192`:

      ```bash
    - vllm serve acme/chat --max-model-len 4096
    + vllm serve acme/chat --max-model-len 8192
      ```
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis, once_per_page
from runthrough.check.rules.prose.claims import (
    AGREE,
    Claim,
    Fact,
    Passage,
    claims,
    facts_about,
    passages,
)
from runthrough.check.rules.registry import WARNING, Fault, system_rule
from runthrough.check.world import World
from runthrough.pages.model import Block
from runthrough.pages.spans import Located
from runthrough.programs.messages import code

_QUOTED_SETTING = re.compile(
    r"""`(?:--|"?)([a-z][\w.-]{1,60})"?(?:[ =]|:[ ]?)([\w.]{1,40})`
    | (?<![\w-])([a-z]++[-_][a-z_-]++)`?[ ]\((\d+)\)
    | `(?:--)?([a-z][\w.-]{1,60})`[ ](?:is[ ]|set[ ]){0,2}(?:to|of)[ ]`?(\d[\d.]{0,12}\b)""",
    re.VERBOSE,
)
_FORMAT = re.compile(r"(?<![\w/-])(?:int4|int8|fp16|fp32|bf16|nf4)(?![\w-])")
_ABOUT_WEIGHTS = re.compile(r"precision|quantiz|weights|format|convert")
_ABOUT_SOMETHING_ELSE = re.compile(r"cache|activation|original|\bfor\b|\bfrom\b")


@system_rule(WARNING)
def prose_setting(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    if any(call.program.roles for call in world.invocations) or world.requests:
        yield from _quoted_settings(analysis, world)
        yield from _weight_formats(analysis, world)


def _quoted_settings(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    quoting = _quoting_passages(analysis)
    settings = _settings(world) if quoting else {}
    for passage in quoting:
        for claim in claims(passage, _QUOTED_SETTING):
            pairs = [tuple(filter(None, match.groups())) for match in claim.matches]
            for name, value in pairs:
                about = facts_about(passage, claim, settings.get(_plain_name(name), []))
                offered = {_plain_value(text) for other, text in pairs if other == name}
                if not about or (claim.line > about[0].line and not _is_glossary_entry(claim)):
                    continue  # Below a command, the text often says what else the reader could set.
                if offered.isdisjoint(_plain_value(fact.value) for fact in about):
                    gives = f"line {claim.line} gives {code(name)} as {code(value)}"
                    message = f"{gives}, but this has {code(about[0].value)}"
                    yield Fault(about[0], message, analysis.page.span_of_line(claim.line), AGREE)


def _is_glossary_entry(claim: Claim) -> bool:
    """Says whether the setting opens its sentence, as in a list that explains each flag."""
    first = claim.matches[0]
    return not first.string[: first.start()].strip("-* ")


@once_per_page
def _quoting_passages(analysis: PageAnalysis) -> list[Passage]:
    marked = (each for each in passages(analysis) if "`" in each.text or " (" in each.text)
    return [passage for passage in marked if _QUOTED_SETTING.search(passage.text)]


def _settings(world: World) -> dict[str, list[Fact]]:
    settings: dict[str, list[Fact]] = defaultdict(list)

    def add(name: str, where: Located, value: object, block: Block) -> None:
        settings[_plain_name(name)].append(Fact.at(where, block, value))

    for call in world.invocations:
        for option in call.options if call.program.roles else ():
            if len(option.values) == 1 and option.values[0].known:
                add(option.key or option.flag, option, option.values[0].text, call.block)
    for server in world.servers:
        for key, value in (server.speculation or {}).items():
            add(key, server.draft or server, value, server.block)
    for request in world.requests:
        for key, value in request.body.items():
            if type(value) in (int, float) and abs(value) < 1e18:
                add(key, request.span_of(key), value, request.block)
    return {name: sorted(facts, key=lambda fact: fact.line) for name, facts in settings.items()}


def _plain_name(name: str) -> str:
    return name.rpartition(".")[2].lstrip("-").replace("_", "-")


def _plain_value(value: str) -> str:
    is_decimal = re.fullmatch(r"\d*\.\d*", value[:40])
    return value.rstrip("0").rstrip(".") if is_decimal else value.lower()


def _weight_formats(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    formats = [
        Fact.at(precision, call.block, precision.text)
        for call in world.invocations
        if (precision := call.role("precision")) and precision.known
    ]
    for passage in passages(analysis) if formats else ():
        for claim in claims(passage, _FORMAT) if _FORMAT.search(passage.text) else ():
            sentence, about = claim.matches[0].string, facts_about(passage, claim, formats)
            if not _ABOUT_WEIGHTS.search(sentence) or _ABOUT_SOMETHING_ELSE.search(sentence):
                continue
            # The block may give the format to the draft or to the cache.
            commands = " ".join(fact.block.text for fact in about).lower()
            if about and not any(match[0] in commands for match in claim.matches):
                says = f"line {claim.line} says {code(claim.matches[0][0])}"
                message = f"{says}, but this exports as {code(about[0].value)}"
                yield Fault(about[0], message, analysis.page.span_of_line(claim.line), AGREE)
