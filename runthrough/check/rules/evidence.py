"""What the page itself tells of programs that nothing describes: usage text, and other calls."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from runthrough.check.analysis import PageAnalysis, once_per_page
from runthrough.check.rules.own_programs import variables_not_in_code
from runthrough.check.rules.registry import Fault, rule
from runthrough.check.rules.targets import expects_failure, request_targets
from runthrough.check.world import World
from runthrough.programs.arguments import Argument
from runthrough.programs.description import Description, Takes
from runthrough.programs.invocation import is_flag
from runthrough.programs.messages import code
from runthrough.programs.sources.help_text import programs_in_usage, read_help
from runthrough.spelling import near_miss_in_letters, one_typo_apart
from runthrough.syntax.guessing import program_name

_MOST_FLAGS = 300
_SIZE = re.compile(r"(?<![a-z\d.])(\d+(?:\.\d+)?)b(?![a-z\d])", re.IGNORECASE)


class Given(NamedTuple):
    flag: str
    word: Argument
    following: Argument | None
    call: Argument  # the word that starts it

    @property
    def has_value(self) -> bool:
        return "=" in self.word.text or bool(self.following and not is_flag(self.following.text))


class LoneFlag(NamedTuple):
    """A flag of one call, with what else the page says of that program."""

    given: Given
    others: dict[str, list[Given]]  # the program's flags, in all its calls
    usage: Description | None


@once_per_page
def _usages(analysis: PageAnalysis) -> dict[str, Description]:
    texts: dict[str, str] = defaultdict(str)
    for block in analysis.page.blocks if "sage:" in analysis.code_text else ():
        for program in programs_in_usage(block.text):
            texts[program] += block.text
    return {program: read_help(text) for program, text in texts.items()}


@once_per_page
def _flags(analysis: PageAnalysis, world: World) -> list[LoneFlag]:
    programs: dict[tuple[str, str], dict[str, list[Given]]] = defaultdict(dict)
    for first, *rest in world.unknown_commands:
        verb = rest[0].text if rest and re.fullmatch(r"[a-z][\w./-]*", rest[0].text) else ""
        flags = programs[program_name(first.text), verb]
        for word, following in zip(rest, [*rest[1:], None], strict=False):
            if word.text.startswith("--") and is_flag(word.text) and len(flags) < _MOST_FLAGS:
                given = Given(word.text.partition("=")[0], word, following, first)
                flags.setdefault(given.flag, []).append(given)
    return [
        LoneFlag(calls[-1], flags, _usages(analysis).get(program))
        for (program, _), flags in programs.items()
        for calls in flags.values()
    ]


def _is_lone(analysis: PageAnalysis, word: str) -> bool:
    """Whether the page has it nowhere else."""
    text = analysis.code_text + analysis.prose_text
    return len(re.findall(rf"{re.escape(word)}(?![\w-])", text)) == 1


def flag_slips(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    for (flag, word, _, call), others, usage in _flags(analysis, world):
        listed = [*usage.flags, *usage.aliases] if usage else []
        if len(others[flag]) > 1 or len(flag) < 7 or any(each.startswith(flag) for each in listed):
            continue
        if flag.replace("_", "-") in listed:
            continue  # usage text often shows only one of two spellings
        if meant := near_miss_in_letters(flag, listed):
            message = f"the usage text on this page has {code(meant)}, and no {code(flag)}"
            yield Fault.at(word.word.span_of(flag), message, fix=f"write {code(meant)}")
            continue
        # argparse takes a flag that is cut short, and two flags of one call are two flags.
        usual = [
            other
            for other, calls in others.items()
            if one_typo_apart(flag, other) and not other.startswith(flag)
            if not flag.startswith(other) and calls[0].call is not call
        ]
        meant = near_miss_in_letters(flag, usual)
        if meant and _is_odd_one(analysis, flag, meant):
            other = others[meant][0].word
            message = f"this has {code(flag)}, but line {other.line} has {code(meant)}"
            yield Fault.at(word.word.span_of(flag), message, other, certain=False)


def glued_values(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    for (flag, word, *_), others, usage in _flags(analysis, world):
        if "/" not in flag and not flag[-1].isdigit():
            continue
        valued = [other for other, calls in others.items() if calls[0].has_value]
        valued += [f for f, takes in usage.flags.items() if takes is Takes.TEXT] if usage else []
        start = max((f for f in valued if flag.startswith(f) and f != flag), key=len, default="")
        rest = flag[len(start) :]
        is_number = rest.isdigit() and len(rest) > 2 and not others[flag][0].has_value
        if start and ("/" in rest or is_number):
            message = f"{code(start)} and {code(rest)} run together as one word"
            yield Fault.at(word, message, fix="put a space between them", certain="/" in rest)


def lost_values(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    for last, others, usage in _flags(analysis, world):
        bare = [each for each in others[last.flag] if not each.has_value]
        valued = [each for each in others[last.flag] if each.has_value]
        for flag, word, following, _ in bare[:1] if len(bare) == 1 else ():
            if following is None:
                continue
            # `--format --int4`, where another call has `--format int8`.
            shape = re.sub(r"\d+", "0", following.text.lstrip("-"))
            alike = (
                e for e in valued if e.following and re.sub(r"\d+", "0", e.following.text) == shape
            )
            if other := next(alike, None):
                message = (
                    f"{code(flag)} has a value on line {other.word.line}, but here none follows"
                )
                yield Fault.at(word, message, other.word, "give it one", certain=False)
            elif usage and usage.flags.get(flag) is Takes.TEXT:
                message = f"by the usage text, {code(flag)} takes a value, but none follows"
                yield Fault.at(word, message, fix="give it one", certain=False)


def odd_ports(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """For requests that no described server can judge."""
    if not any(server.invocation for server in world.servers):
        yield from _unopened_ports(analysis, world)
        yield from _port_slips(analysis, world)


def _unopened_ports(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A program is given a port that no request uses, and a request just after it uses another."""
    asked = {request.port for each in analysis.worlds for request in each.requests}
    for request, running, addressed in request_targets(analysis, world):
        if addressed or request.container or expects_failure(request.block):
            continue
        server, span = running[-1], request.url.span_of(str(request.port))
        published = server.container.start.published if server.container else ()
        inner = next((each for each in published if each.inside == request.port), None)
        is_next = server.block in (request.block, analysis.previous_block.get(request.block))
        is_unused = is_next and not server.guessed_from and asked.isdisjoint(server.ports or ())
        if server.ports and (inner or (is_unused and str(request.port) not in analysis.prose_text)):
            port, place = (
                (inner.host, inner.argument.span) if inner else (server.ports[0], server.span)
            )
            message = f"this goes to port {request.port}, but line {place.page_line} opens {port}"
            yield Fault.at(
                span, message, place, f"send it to port {port}", certain=False, cause=place
            )


def _port_slips(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """Neighbouring numbers are usually other services, so only a swap or a lost digit counts."""
    counts = Counter(str(request.port) for request in world.requests if request.port)
    usual = max(counts, key=lambda port: counts[port], default="")
    for request in world.requests:
        port = str(request.port)
        is_slip = sorted(port) == sorted(usual) or len(port) != len(usual)
        if is_slip and one_typo_apart(port, usual) and _is_odd_one(analysis, port, usual):
            other = next(each for each in world.requests if str(each.port) == usual)
            message = f"this goes to port {port}, but the rest of the page uses {usual}"
            yield Fault.at(request.url.span_of(port), message, other, certain=False)


def _is_odd_one(analysis: PageAnalysis, word: str, usual: str) -> bool:
    return _is_lone(analysis, word) and not _is_lone(analysis, usual)


def odd_models(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A request names a model that is a slip of the one that the rest of the page has."""
    unjudged = [r for r in world.requests if r.model and not any(s.models for s in r.servers)]
    names = (
        re.findall(r"""model[\w-]*["']?[ =:]+["']?([\w./:-]+)""", analysis.code_text)
        if unjudged
        else []
    )
    for request in unjudged[:_MOST_FLAGS]:
        name = str(request.model)
        meant = near_miss_in_letters(name, (each for each in names[:_MOST_FLAGS] if each != name))
        # A server may well load `Chat` under the name `chat`.
        if meant and meant.lower() != name.lower() and len(name) > 5 and _is_lone(analysis, name):
            message = f"this asks for {code(name)}, but the rest of the page has {code(meant)}"
            yield Fault.at(request.model_span, message, fix=f"write {code(meant)}", certain=False)


@rule("shell")
def undocumented_variable(analysis: PageAnalysis) -> Iterator[Fault]:
    """The page sets a variable that resembles one in its help text, but is not the same.

    This rule also reports a variable or a build option that is named after the project, but appears
    nowhere in the project's code.

    Example:
          ```text
          --key <KEY>  Your key [env: ACME_KEY=]
          ```
          ```bash
        - docker run -e ACME_API_KEY=secret acme/app
        + docker run -e ACME_KEY=secret acme/app
          ```
    """
    yield from variables_not_in_code(analysis)
    documented = re.findall(r"[\[(]env: ([A-Z]\w+)", analysis.code_text)[:_MOST_FLAGS]
    for _, script in analysis.scripts if documented else ():
        for before, word in (pair for c in script.commands for pair in pairwise(c.words)):
            name = word.raw.partition("=")[0]
            if before.raw not in ("-e", "--env", "export") or name in documented:
                continue
            parts = name.split("_")
            alike = (
                each
                for each in documented
                if len(parts) > 1
                and (each.split("_")[0], each.split("_")[-1]) == (parts[0], parts[-1])
            )
            meant = near_miss_in_letters(name, documented) or next(alike, None)
            if meant and f"${name}" not in analysis.code_text and name not in analysis.prose_text:
                message = f"this sets {code(name)}, but the page's help text reads {code(meant)}"
                yield Fault.at(word.span_of(name), message, fix=f"write `{meant}`", certain=False)


@rule("prose")
def copied_block(analysis: PageAnalysis) -> Iterator[Fault]:
    """A heading names one model size, but its commands use the size from another heading.

    This usually means that the block was copied from the other section and not edited.

    Example:
          ## Acme 7B
          ```bash
          acme-convert acme-7b
          ```
          ## Acme 70B
          ```bash
        - acme-convert acme-7b
        + acme-convert acme-70b
          ```
    """
    titled = {s: sizes for s in analysis.page.sections if (sizes := set(_SIZE.findall(s.title)))}
    for section, sizes in list(titled.items())[:_MOST_FLAGS] if len(titled) > 1 else ():
        blocks = [b for b in analysis.page.blocks if b.section is section and b.is_commands]
        used = {size for block in blocks for size in _SIZE.findall(block.text)}
        said = " ".join(prose.text for block in blocks for prose in block.lead_in)
        other = next((s for s in titled if s.parent is section.parent and titled[s] == used), None)
        if other and len(sizes) == 1 and used.isdisjoint([*sizes, *_SIZE.findall(said)]):
            line, found = next(
                (line, found)
                for b in blocks
                for line in b.lines
                if (found := _SIZE.search(line.text))
            )
            message = (
                f"this names {code(found[0])}, as under line {other.line}, but its heading is "
            )
            span = line.part(*found.span())
            yield Fault.at(span, message + code(section.title), section.line, certain=False)
