"""Rules about flags and fields that the text quotes, and the commands contradict or lack."""

import re
from collections import defaultdict
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis, once_per_page
from runthrough.check.rules.claims import AGREE, Fact, Statement, claims, facts_about, statements_of
from runthrough.check.rules.registry import Fault, rule, system_rule
from runthrough.check.rules.statements import is_hedged, lead_in, sentences
from runthrough.check.world import World
from runthrough.pages.model import Block, Prose
from runthrough.pages.spans import Located
from runthrough.programs.messages import code

_QUOTED_SETTING = re.compile(
    r"""`(?:--|"?)([a-z][\w.-]{1,60})"?(?:[ =]|:[ ]?)([\w.]{1,40})`
    | (?<![\w-])([a-z]++[-_][a-z_-]++)`?[ ]\((\d+)\)
    | `(?:--)?([a-z][\w.-]{1,60})`[ ](?:is[ ]|set[ ]){0,2}(?:to|of)[ ]`?(\d[\d.]{0,12}\b)""",
    re.VERBOSE,
)
_DESCRIBES = re.compile(r"\b(?:above|below|here|this|we|uses|sets|means|following|with)\b")
_QUOTED_NAME = re.compile(r"`(--?[A-Za-z][\w-]{0,60}(?=[ =`])|[a-z]\w{1,60}(?==))[^`]{0,60}`")
_TAKES_AWAY = re.compile(
    r"\b(?:remov\w+|drop\w*|omit\w*|delet\w+|out|no|unlike|instead|gone)\b", re.IGNORECASE
)


@system_rule("prose")
def prose_setting(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """The text quotes a flag or a field with one value, and the command beside it has another.

    Example:
          The command below uses `--max-model-len 8192`:

          ```bash
        - vllm serve acme/chat --max-model-len 4096
        + vllm serve acme/chat --max-model-len 8192
          ```
    """
    quoting = _quoting_statements(analysis)
    settings = _settings(world) if quoting else {}
    for statement in quoting:
        for line, matches, is_last in claims(statement, _QUOTED_SETTING):
            pairs = [tuple(filter(None, match.groups())) for match in matches]
            for name, value in pairs:
                about = facts_about(statement, settings.get(_plain_name(name), []), is_last)
                offered = {_plain_value(text) for other, text in pairs if other == name}
                if about and offered.isdisjoint(_plain_value(fact.values[0]) for fact in about):
                    gives = f"line {line} gives {code(name)} as {code(value)}"
                    message = f"{gives}, but this has {code(about[0].values[0])}"
                    describes = _DESCRIBES.search(matches[0].string) is not None
                    yield Fault.at(about[0], message, line, AGREE, certain=describes)


@once_per_page
def _quoting_statements(analysis: PageAnalysis) -> list[Statement]:
    marked = (s for s in statements_of(analysis) if "`" in s.text or " (" in s.text)
    return [statement for statement in marked if _QUOTED_SETTING.search(statement.text)]


def _settings(world: World) -> dict[str, list[Fact]]:
    settings: dict[str, list[Fact]] = defaultdict(list)

    def add(name: str, where: Located, value: object, block: Block) -> None:
        settings[_plain_name(name)].append(Fact.at(where, block, value))

    for invocation in world.invocations:
        for option in invocation.options if invocation.description.roles else ():
            if len(option.values) == 1 and option.values[0].known:
                add(option.key or option.flag, option, option.values[0].text, invocation.block)
    for server in world.servers:
        for key, value in (server.serve.speculation or {}).items():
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


@rule("prose")
def lost_setting(analysis: PageAnalysis) -> Iterator[Fault]:
    """The sentence that introduces a block quotes a flag or a `name=value` that the block lacks.

    This rule applies only to pages with `runthrough` front matter. On other pages, such a sentence
    often suggests a flag that the reader could add.

    Example:
          ---
          runthrough: {python: separate}
          ---

          With `--enforce-eager`, it starts sooner:

          ```bash
        - vllm serve acme/chat
        + vllm serve acme/chat --enforce-eager
          ```
    """
    introduced: dict[Prose, list[Block]] = defaultdict(list)
    for block in analysis.page.blocks if analysis.is_walkthrough else ():
        prose = lead_in(analysis, block) if block.is_commands or block.is_python else None
        if prose and prose.text.endswith(":"):
            introduced[prose].append(block)
    for prose, blocks in introduced.items():
        sentence = "".join(sentences(prose.text)[-1:])
        words = {word for block in blocks for word in re.findall(r"[\w-]+", block.text)}
        for quoted in () if _TAKES_AWAY.search(sentence) else _QUOTED_NAME.finditer(sentence):
            if quoted[1] not in words and not is_hedged(quoted):
                line = prose.line_at(prose.text.rfind(quoted[0]))
                message = f"line {line} speaks of {code(quoted[1])}, which this block lacks"
                yield Fault(blocks[0].line + 1, message, line, AGREE)
