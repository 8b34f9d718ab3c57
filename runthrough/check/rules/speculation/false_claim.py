r"""The text says what `num_assistant_tokens: 0` does, but the server does something else.

Some methods take 0 to mean no drafting, and others refuse it.

Example:
      ```bash
      ovms --rest_port 8000 --source_model acme/chat --model_repository_path . \
        --draft_source_model acme/chat-small
      ```

    - Setting `num_assistant_tokens` to 0 turns drafting off.
    + Setting `num_assistant_tokens` to 0 is refused.
"""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.facts import Server
from runthrough.check.rules.registry import WARNING, Fault, system_rule
from runthrough.check.rules.speculation.vocabulary import METHODS
from runthrough.check.rules.wording import sentences
from runthrough.check.world import World
from runthrough.pages.model import Section
from runthrough.pages.spans import Span
from runthrough.programs.messages import code

_FIELD = "num_assistant_tokens"
_ZERO = re.compile(rf"{_FIELD}[`\"]* ?(?:[:=]|to|of|is) ?`?0(?![.\d]\d)")
_TURNS_OFF = re.compile(r"disabl|\boff\b|no draft|no specul")
_REFUSED = re.compile(r"refus|reject|invalid|\berror\b|\b400\b")
_NEGATES = re.compile(r"not\b|n't|\bonly\b|\bexcept|\bunlike|\bother")
_MAX_SERVERS = 50


@system_rule(WARNING)
def false_claim(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    drafting: dict[Section, list[Server]] = {}
    for server in world.servers:
        for section in server.block.section.lineage() if server.draft else ():
            drafting.setdefault(section, []).append(server)
    for prose in analysis.page.prose:
        if drafting and _FIELD in prose.text:
            nearest = next(drafting[each] for each in prose.section.lineage() if each in drafting)
            for sentence in filter(_ZERO.search, sentences(prose.text)):
                yield from _compare(sentence, prose.span_of(sentence), nearest[:_MAX_SERVERS])


def _compare(sentence: str, span: Span, servers: list[Server]) -> Iterator[Fault]:
    says_refused = _REFUSED.search(sentence) is not None
    if says_refused == bool(_TURNS_OFF.search(sentence)) or _NEGATES.search(sentence):
        return
    named = {name for name, pattern in METHODS.items() if pattern.search(sentence)}
    for server in servers:
        method = server.draft.method if server.draft else None
        if not (method and server.invocation) or (named and method not in named):
            continue
        refusing = server.invocation.program.server.no_zero_draft_tokens
        if refusing and (method in refusing) != says_refused:
            does = "takes 0 to mean no drafting" if says_refused else "refuses 0"
            message = f"this is untrue: {code(method)}, deployed on line {server.line}, {does}"
            yield Fault(span, message, server)
