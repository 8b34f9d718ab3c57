"""A server does not speculate, although its command or the sentence before it names a draft.

Some servers load a draft model, but use it only if a method is named too. This is a warning,
because a page does not show which build its reader has, or what is in the draft's file. To be sure,
name the page's `method` in its front matter, and run the page.

Example:
      ```bash
    - llama-server -hf acme/chat-GGUF -hfd acme/small-GGUF
    + llama-server -hf acme/chat-GGUF -hfd acme/small-GGUF --spec-type draft-simple
      ```
"""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.facts import Call
from runthrough.check.rules.registry import WARNING, Fault, system_rule
from runthrough.check.rules.speculation.vocabulary import BASELINE, SPECULATION
from runthrough.check.rules.wording import introductions, is_hedged, sentences
from runthrough.check.world import World
from runthrough.pages.spans import Line
from runthrough.programs.arguments import UNKNOWN
from runthrough.programs.messages import code
from runthrough.programs.speculation import read_speculation

_POINTS_ELSEWHERE = re.compile(r"(?i)\badd|append|support|\bsee\b|below for|\bha(?:s|ve)\b|\btrain")


@system_rule(WARNING)
def unused_draft(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    for server in world.servers:
        call = server.invocation
        if call is None or server.block.directive("baseline") or server.block.directive("fails"):
            continue
        if (draft := call.role("draft_source")) and _lacks_method(call, draft.text):
            message = f"{call.program.name} loads this draft, but has no method that uses it"
            fix = f"name its method with {code(call.flag_for('draft_method'))}"
            yield Fault(draft, message, fix=fix)
        elif server.draft_known and not server.draft and (said := _promise(analysis, call)):
            message = f"this server loads no draft, but line {said.number} says {code(said.text)}"
            yield Fault(server, message, said, "give it the draft, or call it a baseline")


def _lacks_method(call: Call, draft: str) -> bool:
    traits = call.program.speculation
    recognized = traits.need_a_method.get(call.flag_for("draft_source"))
    if recognized is None or call.open_ended:
        return False
    given = read_speculation(call)
    if given and call.role("draft_method"):
        return bool(given.method and traits.plain(given.method) in ("none", "ngram"))
    # A head may be published in its model's own repository, which is then named twice.
    model = call.role("source")
    is_own = model is not None and model.text == draft
    return not (is_own or UNKNOWN in draft or any(kind in draft.lower() for kind in recognized))


def _promise(analysis: PageAnalysis, call: Call) -> Line | None:
    """Returns the nearest sentence that promises speculation, unless a nearer one denies it."""
    for said in introductions(analysis, call):
        for sentence in reversed(sentences(said.text)):
            if BASELINE.search(sentence):
                return None
            claim = SPECULATION.search(sentence)
            if claim and not is_hedged(claim) and not _POINTS_ELSEWHERE.search(sentence):
                return Line.at(said.span, sentence)
    return None
