"""A server's draft is for another method than the page names, or is not the one exported.

The page names a method in its front matter, in a heading or a tab, or in the draft's own name.

Example:
      ## Serve with EAGLE3

      ```bash
      vllm serve acme/chat \\
    -   -sc '{"method": "mtp", "num_speculative_tokens": 2}'
    +   -sc '{"method": "eagle3", "model": "acme/chat-eagle3", "num_speculative_tokens": 2}'
      ```
"""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.facts import Server
from runthrough.check.rules.refusals import refusals
from runthrough.check.rules.registry import ERROR, Fault, system_rule
from runthrough.check.rules.speculation.missing_draft import declared_method
from runthrough.check.rules.speculation.vocabulary import METHODS
from runthrough.check.rules.wording import captions, headings
from runthrough.check.world import World
from runthrough.programs.arguments import UNKNOWN
from runthrough.programs.messages import code
from runthrough.programs.models import Draft, method_named_by


@system_rule(ERROR)
def wrong_draft(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    yield from refusals(analysis, world, "wrong-draft")
    for server in world.servers:
        draft = server.draft
        if draft and draft.method and not server.block.directive("fails"):
            yield from _layers_of_another_model(server, draft)
            yield from _name_of_another_method(draft)
            yield from _label_of_another_method(analysis, world, server, draft)


def _layers_of_another_model(server: Server, draft: Draft) -> Iterator[Fault]:
    """MTP layers belong to the very model that is served, or to a copy in another precision."""
    served, source = server.source or UNKNOWN, draft.source
    if draft.method != "mtp" or not source or UNKNOWN in served or served[0] in "./":
        return
    is_sibling = source.partition("/")[0] == served.partition("/")[0]
    is_copy = source in served or served in source
    if is_sibling and not is_copy and not re.search(r"(?i)mtp|assist|draft|nextn", source):
        message = f"the MTP layers come from {code(source)}, but {code(served)} is served"
        yield Fault(draft, message, server, "name one model in both")


def _name_of_another_method(draft: Draft) -> Iterator[Fault]:
    """A name with `mtp` in it proves nothing, since servers run such heads under other methods."""
    named = method_named_by(draft.source or "")
    if named not in (None, "mtp", draft.method) and draft.method in (*METHODS, "eagle"):
        message = f"the method is {code(draft.method)}, but the draft is {code(draft.source)}"
        yield Fault(draft, message, fix=f"set the method to {code(named)}")


def _label_of_another_method(
    analysis: PageAnalysis, world: World, server: Server, draft: Draft
) -> Iterator[Fault]:
    if declared := declared_method(analysis.page):
        if draft.method in METHODS and draft.method != analysis.page.method:
            says = f"line {declared.number} is about {code(analysis.page.method)}"
            yield Fault(draft, f"this deploys {code(draft.method)}, but {says}", declared)
        return
    # A draft whose name says nothing is only presumed to be a fast draft.
    if draft.method not in METHODS or draft.method == "fast_draft" or not server.invocation:
        return
    for label in [*captions(analysis, server.invocation), *headings(server.block)]:
        if taught := [name for name, pattern in METHODS.items() if pattern.search(label.text)]:
            # A section that deploys its own method may compare it with another.
            sections = [s for s in server.block.section.lineage() if s.line == label.number]
            beside = [s for s in world.servers if {*sections} & {*s.block.section.lineage()}]
            deployed = {each.draft.method for each in (server, *beside) if each.draft}
            if deployed.isdisjoint(taught):
                says = f"line {label.number} is about {code(taught[0])}"
                yield Fault(draft, f"this deploys {code(draft.method)}, but {says}", label)
            return
