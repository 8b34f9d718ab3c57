"""Rules about pages that serve several systems: their labels, and steps that one lacks."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.registry import Fault, rule
from runthrough.pages.model import Block, Shell
from runthrough.plan.labels import (
    SHELL_ROUTES,
    UNIX,
    WINDOWS,
    names_a_system,
    routes_named,
    stated_label,
)
from runthrough.plan.systems import SAME_SYSTEM
from runthrough.programs.messages import code, listing
from runthrough.syntax.guessing import guess_shell

_OR = re.compile(r"\W*(?:or|alternatively)\W*", re.IGNORECASE)
_SHELL_SYSTEM = {Shell.BASH: "Linux", Shell.CMD: "Windows", Shell.POWERSHELL: "Windows"}


def _shell_of(analysis: PageAnalysis, block: Block) -> Shell | None:
    return block.shell or analysis.walkthrough.guessed_shells.get(block)


@rule("page")
def unlabelled_alternatives(analysis: PageAnalysis) -> Iterator[Fault]:
    """Blocks for different systems are offered as alternatives, with no label to tell them apart.

    A fence's language is not enough, since readers cannot see it.

    Example:
        + On Linux:
        +
          ```bash
          mkdir -p ~/models
          ```

        - or
        + On Windows:

          ```bat
          mkdir c:\\models
          ```
    """
    for first, second in pairwise(analysis.page.blocks):
        shells = _shell_of(analysis, first), _shell_of(analysis, second)
        if None in shells or (shells[0] is Shell.BASH) == (shells[1] is Shell.BASH):
            continue
        if first.section is not second.section or first.tabs != second.tabs:
            continue
        between = " ".join(prose.text for prose in second.lead_in)
        if between and not _OR.fullmatch(between):
            continue
        if not (names_a_system(first) and names_a_system(second)):
            assert shells[0] and shells[1]
            yield Fault(
                second.lead_in[0].line if between else second.line,
                f"the block on line {first.line} is for {_SHELL_SYSTEM[shells[0]]} and the one on "
                f"line {second.line} for {_SHELL_SYSTEM[shells[1]]}, but nothing says so",
                first.line,
                "label each with its system, or put them in tabs",
                certain=bool(between) and not names_a_system(second),
            )


@rule("page")
def contradicting_label(analysis: PageAnalysis) -> Iterator[Fault]:
    """A block is labelled for one system, but its language or its commands are for another.

    Example:
          === "Windows"

        -     ```bash
        +     ```bat
              mkdir models
              ```
    """
    for block in analysis.walkthrough.transcripts:
        label = stated_label(block)
        if label is None or block.shell is None or label.routes & SHELL_ROUTES[block.shell]:
            continue
        # A reader does not see the language, and is harmed only by commands that do not suit.
        guess = guess_shell(block.text)
        is_felt = analysis.is_walkthrough or bool(guess and not label.routes & SHELL_ROUTES[guess])
        same_system = label.routes <= WINDOWS and block.shell is not Shell.BASH
        if label.routes == {"docker"} or (
            block.shell is Shell.POWERSHELL and not same_system and label.routes & WINDOWS
        ):
            continue
        is_tab = any(tab.line == label.line and not tab.is_dropdown for tab in block.tabs)
        if not (is_felt or same_system or is_tab):
            continue  # many projects call every block `bash`
        yield Fault.at(
            block.opening.span_of(block.language),
            f"this is {code(block.language)}, but line {label.line} labels it {code(label.text)}",
            label.line,
            "correct the label, or the block",
            certain=is_felt
            and not same_system
            and not re.search(r"\b(?:wsl|docker)\b", block.text),
        )
    labels: dict[tuple[int, str], int] = {}
    for tab in analysis.page.tabs:
        first = labels.setdefault((tab.group, tab.label), tab.line)
        if first != tab.line and tab.label and not tab.is_dropdown:
            message = f"the tab on line {first} is labelled {code(tab.label)} too"
            yield Fault.at(tab, message, first, "give each tab its own label")


@rule("page")
def one_system_only(analysis: PageAnalysis) -> Iterator[Fault]:
    """A step is given for only one system, on a page that also covers others.

    This is an error if a later step for another system depends on it.

    Example:
          === "Linux"

              ```bash
              vllm serve acme/chat
              ```
        +
        + === "Windows"
        +
        +     ```bat
        +     vllm serve acme/chat
        +     ```

          Then, on Windows:

          ```bat
          curl localhost:8000/v1/models
          ```
    """
    yield from _requests_without_server(analysis)
    yield from _missing_tabs(analysis)
    for block, left_out in analysis.walkthrough.unportable.items():
        guessed_shell = analysis.walkthrough.guessed_shells[block]
        yield Fault.at(
            block.opening,
            f"this block is for every reader, but only {guessed_shell} can run it",
            fix="give each system its own version",
            certain=analysis.is_walkthrough,
            routes=tuple(sorted(left_out)),
        )


def _requests_without_server(analysis: PageAnalysis) -> Iterator[Fault]:
    started = [
        server for world in analysis.worlds for server in world.servers[:1] if server.invocation
    ]
    for world in analysis.worlds:
        for request in world.requests[:1]:
            earlier = [server for server in started if server.line < request.line]
            if earlier and not request.servers:
                own = analysis.walkthrough.readers[request.block] <= (
                    WINDOWS if world.windows else UNIX
                )
                system = "Windows" if world.windows else "Linux"
                needs = f"this needs the server that line {earlier[0].line} starts"
                yield Fault.at(
                    request,
                    f"{needs}, but no step starts it on {system}",
                    earlier[0],
                    "add that step for this system",
                    certain=own or analysis.is_walkthrough,
                    routes=analysis.systems[world],
                )


def _missing_tabs(analysis: PageAnalysis) -> Iterator[Fault]:
    """A group of tabs that lacks one which most of the page's groups have."""
    groups: dict[int, set[str]] = {}
    for tab in analysis.page.tabs:
        if not tab.is_dropdown and (named := routes_named(tab.label)):
            groups.setdefault(tab.group, set()).update(named)
    offered: dict[int, set[str]] = {}
    for block in analysis.page.blocks:
        for tab in block.tabs:
            offered.setdefault(tab.group, set()).update(analysis.walkthrough.readers[block])
    routes = {route.name for route in analysis.walkthrough.systems}
    counts = Counter(name for names in groups.values() for name in names & routes)
    for group, names in groups.items():
        served = offered.get(group, set())
        if not analysis.is_walkthrough:
            served = served | {SAME_SYSTEM[name] for name in served}
        common = (name for name in counts if name in names or counts[name] * 2 >= len(groups))
        lacking = tuple(name for name in common if name not in served)
        if lacking and served and (len(names) > 1 or "docker" not in names):
            message = f"these tabs have no step for {listing(lacking)}"
            line = analysis.group_lines[group]
            yield Fault(line, message, certain=analysis.is_walkthrough, routes=lacking)
