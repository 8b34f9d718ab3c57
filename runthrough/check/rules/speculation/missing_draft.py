"""A section that teaches speculative decoding starts a server with no draft.

The server still answers correctly, so the reader never finds out. A page teaches speculation where
a heading, a tab or its `method` says so, or where it exports a draft with the model. A server is
not reported if another one under the same heading has a draft, if a heading or a caption calls it
a baseline, or if its block has the `baseline` directive.

Example:
      ## Serve with MTP

      ```bash
    - vllm serve acme/chat
    + vllm serve acme/chat -sc '{"method": "mtp", "num_speculative_tokens": 2}'
      ```
"""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.facts import Server
from runthrough.check.rules.registry import ERROR, Fault, system_rule
from runthrough.check.rules.speculation.vocabulary import BASELINE, SPECULATION
from runthrough.check.rules.wording import captions
from runthrough.check.world import World
from runthrough.pages.model import Block, Page, Section
from runthrough.pages.spans import Line
from runthrough.programs.messages import code

# A plain server writes the text on which a head is trained.
_TRAINING = re.compile(r"(?i)\btrain|\bdata(?:sets?)?\b|regenerat")
_DRAFT_SETTING = re.compile(r"--(?:spec|draft)|(?:speculative|draft)_\w+ ?[=:]")


@system_rule(ERROR)
def missing_draft(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    drafted_models = {server.model for server in world.servers if server.draft}
    for server in world.servers:
        if server.draft or not server.draft_known or _has_stray_words(world, server):
            continue
        if server.block.directive("baseline") or server.block.directive("fails"):
            continue
        label = declared_method(analysis.page) or _deciding_label(analysis, server)
        if label and not analysis.page.method and not _is_promise(label.text):
            continue
        exported = server.model.draft if server.model else None
        fix = "give it the draft, or label it as a baseline"
        if exported and (analysis.page.method or server.model not in drafted_models):
            message = f"this server loads no draft, though line {exported.line} exported one"
            yield Fault(server, message, exported, fix)
        elif label and not _is_kept_elsewhere(analysis, world, server, label):
            message = f"this server loads no draft, but line {label.number} says {code(label.text)}"
            yield Fault(server, message, label, fix)


def _has_stray_words(world: World, server: Server) -> bool:
    """A word that the program refuses may be the draft's flag, badly typed."""
    command = server.command
    strays = (each.at.span.page_line for each in world.refusals if each.rule == "stray-argument")
    return command is not None and any(command.line <= n <= command.end_line for n in strays)


def declared_method(page: Page) -> Line | None:
    """Returns the front matter's `method`, at its place."""
    if not page.method:
        return None
    numbered = enumerate(page.lines, start=1)
    number = next((number for number, text in numbered if page.method in text), 1)
    return Line.at(page.span_of_line(number), f"method: {page.method}")


def _deciding_label(analysis: PageAnalysis, server: Server) -> Line | None:
    """Returns the nearest label that says whether the server is meant to speculate."""
    labels = captions(analysis, server.invocation) if server.invocation else []
    labels += [Line.at(each.span, each.title) for each in server.block.section.lineage()]
    patterns = (SPECULATION, BASELINE, _TRAINING)
    return next((each for each in labels if any(p.search(each.text) for p in patterns)), None)


def _is_promise(label: str) -> bool:
    return not (BASELINE.search(label) or _TRAINING.search(label))


def _is_kept_elsewhere(analysis: PageAnalysis, world: World, server: Server, label: Line) -> bool:
    """Says whether the label is a heading under which some other step sets up a draft."""
    section = next((s for s in server.block.section.lineage() if s.line == label.number), None)
    if section is None:
        return False
    servers = {each.block for each in world.servers if each.invocation}
    drafting = [each.block for each in world.servers if each.draft]
    # Options to add to the command, offline Python, or a launcher that has no description.
    described = {call.block for call in analysis.invocations}
    drafting += [
        block
        for block in analysis.page.blocks
        if block not in servers | described and _DRAFT_SETTING.search(block.text)
        if block.is_commands or block.is_python or block.text.lstrip().startswith("-")
    ]
    return any(_is_under(each, section) and not _is_twin(each, server.block) for each in drafting)


def _is_under(block: Block, section: Section) -> bool:
    return section in block.section.lineage()


def _is_twin(drafting: Block, plain: Block) -> bool:
    """Says whether the blocks are tabs of one step, whose labels do not set speculation apart."""
    own_tabs = {tab.group: tab for tab in plain.tabs}
    return any(
        own_tabs.get(tab.group, tab) is not tab and not SPECULATION.search(tab.label)
        for tab in drafting.tabs
    )
