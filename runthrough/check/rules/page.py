"""Rules about the page itself: its blocks, directives and Python."""

import re
import sys
from collections.abc import Iterator
from itertools import pairwise, zip_longest

from runthrough.check.analysis import PageAnalysis
from runthrough.check.earlier_pages import naming_line, why_unreadable
from runthrough.check.rules.registry import Fault, rule, system_rule
from runthrough.check.world import World
from runthrough.pages.model import Block, Shell
from runthrough.plan.labels import routes_named
from runthrough.programs.messages import code

_ANNOUNCES = re.compile(r"command|\brun\b|prints|start|\bthis\b", re.IGNORECASE)
_ANNOUNCES_COMMAND = re.compile(r"(?:command|\brun\b|prints|\bstart\b)[^.]*$", re.IGNORECASE)
_CLOSES_TAB = re.compile(r":{3,}|/{3,}|</details>")
_ALWAYS_IMPORTED = ("OpenAI", "requests", "json", "os", "time", "base64", "np", "openai")
_IMPORTS = re.compile(r"^\s*(?:from \S+ )?import ", re.MULTILINE)
_ASKS_LOCALLY = re.compile(r"//(?:localhost|127\.0\.0\.1|0\.0\.0\.0)")
_FENCE_LANGUAGES = {Shell.BASH: "bash", Shell.CMD: "bat", Shell.POWERSHELL: "powershell"}


@rule("page")
def missing_block(analysis: PageAnalysis) -> Iterator[Fault]:
    """A tab is empty, or the text announces a block that does not follow.

    Example:
          ## Start

          Start the server with this command:

        + ```bash
        + vllm serve acme/chat
        + ```
        +
          ## Ask
    """
    page = analysis.page
    filled = {tab for block in page.blocks for tab in block.tabs}
    filled |= {tab for prose in page.prose for tab in prose.tabs}
    for tab in page.tabs:
        if any(text.lstrip().startswith(("{{", "#")) for text in page.lines[tab.line :][:3]):
            continue  # it holds a heading, or what a macro fills in
        if tab not in filled and tab.label and (analysis.is_walkthrough or not tab.is_dropdown):
            message = f"the tab {code(tab.label)} is empty"
            yield Fault.at(tab, message, certain=analysis.is_walkthrough)
    for earlier, block in pairwise(page.blocks):
        is_orphan = (
            not (earlier.is_commands or earlier.is_python) or earlier.section is not block.section
        )
        if is_orphan and block.directive("varies"):
            yield Fault.at(block.opening, "this is shown as output, but no block above prints it")
    followed = {prose for block in page.blocks for prose in block.lead_in[-1:]}
    for prose, following in zip_longest(page.prose, page.prose[1:]):
        if prose in followed:
            continue
        number, last = prose.lines[-1]
        is_label = len(prose.lines) == 1 and prose.tabs and _is_system_label(last)
        announces = _ANNOUNCES if analysis.is_walkthrough else _ANNOUNCES_COMMAND
        if not is_label and not (last.endswith(":") and announces.search(last[-200:])):
            continue
        after = next((text.strip() for text in page.lines[number : number + 9] if text.strip()), "")
        heading = len(after) - len(after.lstrip("#"))
        is_paragraph = following and following.lines[0].text == after and after[0].isalpha()
        goes_on = is_paragraph and (
            _is_system_label(after) if is_label else analysis.is_walkthrough
        )
        if 0 < heading <= prose.section.level or _CLOSES_TAB.fullmatch(after) or goes_on:
            message = "this announces a block, but none follows"
            yield Fault(number, message, certain=analysis.is_walkthrough)


def _is_system_label(text: str) -> bool:
    return len(text) < 30 and text[0] != "-" and text[-1] != "." and bool(routes_named(text))


@rule("page")
def hidden_commands(analysis: PageAnalysis) -> Iterator[Fault]:
    """Commands are in a `text` fence, so no tester will run them.

    This is an error if a step that is run depends on them, or if the page has `runthrough` front
    matter. A command template with placeholders is not reported.

    Example:
        - ```text
        + ```bash
          vllm serve acme/chat &
          ```

          ```bash
          curl localhost:8000/v1/models
          ```
    """
    hidden = {
        block: script
        for block, script in analysis.scripts
        if not block.is_commands and block.language and not block.directive("skip")
    }
    needed = _needed_blocks(analysis, set(hidden)) if hidden else {}
    has_runnable = any(block.is_commands or block.is_python for block in analysis.page.blocks)
    # On a page that no tester runs, only a server's or an exporter's command is worth a word.
    steps = {each.block for each in analysis.invocations if each.role("source")}
    for block, script in hidden.items():
        if not (analysis.is_walkthrough or block in steps or block in needed):
            continue
        if block in needed or (has_runnable and not re.search(r"<\w|\.\.\.|\[[A-Z-]", block.text)):
            because = f", and line {needed[block]} needs them" if block in needed else ""
            language = _FENCE_LANGUAGES[script.shell]
            yield Fault.at(
                block.opening.span_of(block.language),
                f"a tester skips commands that are labelled {code(block.language)}{because}",
                needed.get(block),
                f"label the block {code(language)}",
                certain=block in needed or analysis.is_walkthrough,
            )


def _needed_blocks(analysis: PageAnalysis, hidden: set[Block]) -> dict[Block, int]:
    """The hidden blocks that a runnable one depends on, each with a line that does."""
    owners = {line.number: block for block in hidden for line in block.lines}
    needed: dict[Block, int] = {}
    for world in analysis.worlds:
        for request in world.requests:
            servers = [
                s
                for s in request.servers
                if s.invocation and (not s.models or not request.model or request.model in s.models)
            ]
            if request.block not in hidden and servers and all(s.block in hidden for s in servers):
                needed.setdefault(servers[-1].block, request.line)
        for use in world.uses:
            if use.block not in hidden and use.entry and use.entry.line in owners:
                needed.setdefault(owners[use.entry.line], use.line)
    return needed


@system_rule("page")
def python_error(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A Python block has a syntax error, or uses a name that no earlier block defines.

    A block may be only a fragment, so a syntax error is reported only if the block has an import,
    and no `...`, prompt or placeholder. An undefined name is reported only in a client for a local
    server, or if it is a standard module that lacks its import. On a page with `runthrough` front
    matter, a block without an import is checked too, and every undefined name is an error.

    Example:
          ```python
        + from openai import OpenAI
          client = OpenAI(base_url="http://localhost:8000/v1", api_key="unused")
          ```
    """
    for line in world.python_errors:
        yield Fault.at(line, f"this is not valid Python: {line.text}")
    for line in world.undefined_names:
        # A client of a server on this machine is meant to be whole. Other code may leave its data
        # to the reader, but hardly one of its imports.
        above = "".join(
            b.text for b in analysis.page.blocks if b.line <= line.number and b.is_python
        )
        text = block.text if (block := analysis.block_at(line.number)) else ""
        is_module = line.text in sys.stdlib_module_names and f"{line.text}." in text
        is_whole = _ASKS_LOCALLY.search(text) and "..." not in text
        is_usual = line.text in _ALWAYS_IMPORTED and _ASKS_LOCALLY.search(above)
        if analysis.is_walkthrough or is_whole or is_usual or (is_module and _IMPORTS.search(text)):
            message = f"{code(line.text)} is neither defined nor imported by this point"
            is_assumed = block and any("import" in prose.text for prose in block.lead_in[-1:])
            is_client = is_usual and not is_assumed
            yield Fault.at(line, message, certain=analysis.is_walkthrough or bool(is_client))


@rule("page")
def directive(analysis: PageAnalysis) -> Iterator[Fault]:
    """A directive for the tester is misspelt or incomplete, or an included file is missing.

    Example:
        - <!-- runthrough: skpi needs a GPU -->
        + <!-- runthrough: skip needs a GPU -->
          ```bash
          nvidia-smi
          ```
    """
    for problem in analysis.page.problems:
        is_sure = "included file" not in problem.text or analysis.is_walkthrough
        yield Fault.at(problem, problem.text, certain=is_sure)
    if cause := why_unreadable(analysis.page):
        yield Fault(naming_line(analysis.page), cause)
    for marked in (each for each in analysis.page.directives if each.name == "alternative"):
        block = next((block for block in analysis.page.blocks if marked in block.directives), None)
        if block and block not in analysis.blocks_in_choices:
            yield Fault.at(marked, "this marks an alternative, but nothing beside it is marked too")


@rule("page")
def unused_ignore(analysis: PageAnalysis) -> Iterator[Fault]:
    """An `ignore` or `ignore-page` comment silences nothing, and would hide the next real fault.

    A comment is only reported for rules that are selected.

    Example:
        - <!-- runthrough: ignore misspelt-flag our fork has it -->
          ```bash
          vllm serve acme/chat --port 8000
          ```
    """
    return iter(())  # `Ignores.unused` finds these, once every other rule has been asked
