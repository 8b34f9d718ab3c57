"""Rules about variables."""

import re
from collections.abc import Collection, Iterator
from itertools import islice

from runthrough.check.analysis import PageAnalysis, once_per_page
from runthrough.check.facts import Expansion
from runthrough.check.rules.registry import Fault, route_rule, rule
from runthrough.check.world import World
from runthrough.pages.model import Shell
from runthrough.programs.everyday import READERS_VARIABLES
from runthrough.programs.messages import code
from runthrough.spelling import near_miss

_SETTING = re.compile(r"(?:CUDA|HIP|HSA|NCCL|OMP|LD|TORCH|PYTORCH)_")
_EXPLAINS_ITSELF = re.compile(r"(?i)^(?:your|my)_|path_to|_(?:args|opts|flags)$")
_MOST_VARIABLES = 200


@route_rule("shell")
def unset_variable(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A variable is used before any step sets it.

    This is an error if the page sets it too late, under a slightly different name, or only for
    another system. If the text mentions the variable, `check` assumes that the reader sets it.

    Example:
          ```bash
          export MODEL_ID=acme/chat
        - vllm serve $MODELID
        + vllm serve $MODEL_ID
          ```
    """
    first_uses = {use.name: use for use in reversed(world.unset)}
    for use in islice(first_uses.values(), _MOST_VARIABLES):
        yield from filter(None, [_explain_unset(analysis, world, use)])


def _explain_unset(analysis: PageAnalysis, world: World, use: Expansion) -> Fault | None:
    name, span = use.name, use.word.span_of(use.name)
    line = span.page_line
    used = f"{code(name)} is used here"
    if any(assignment.name == name for assignment in use.command.assignments if use.command.words):
        message = f"{used}, but the shell expands it before it sets it for this command"
        return Fault.at(span, message, fix="set it on a line of its own")
    setters = (
        w.assigned.get(name) or w.assigned.get(name.upper()) for w in (world, *analysis.worlds)
    )
    setter = next(filter(None, setters), None)
    if setter and setter.line == line:
        return None  # the reader has it already: `A=$A:more`
    if READERS_VARIABLES.fullmatch(name):
        return None if name in analysis.prose_text else _renamed_folder(world, use)
    known = islice(world.assigned.items(), _MOST_VARIABLES)
    earlier = {other: value.line for other, value in known if value.line < line}
    if (meant := near_miss(name, earlier)) and not meant[-1].isdigit():
        message = f"{used}, but line {earlier[meant]} sets {code(meant)}"
        return Fault.at(span, message, earlier[meant], f"write {code(meant)}")
    if name in analysis.prose_text:
        return None
    if not setter and (fault := _other_spelling(analysis, use)):
        return fault
    if setter:
        block, is_own = analysis.block_at(setter.line), setter in world.assigned.values()
        when = (
            "in another alternative only"
            if block in analysis.blocks_in_choices
            else "for another system only"
        )
        when = ("later" if setter.line > line else "in another shell only") if is_own else when
        # Set in a later section, it may have been the reader's own until then.
        is_near = analysis.is_walkthrough or not block or block.section.line <= line
        message = f"{used}, but is set {when}, on line {setter.line}"
        return Fault.at(
            span, message, setter.line, "set it before this line", certain=is_near or not is_own
        )
    if not analysis.is_walkthrough and _is_blank(analysis, world, name, earlier):
        return None
    message = f"{used}, but the page neither sets it nor mentions it"
    return Fault.at(
        span, message, fix="set it, or say what it must hold", certain=analysis.is_walkthrough
    )


def _is_blank(analysis: PageAnalysis, world: World, name: str, earlier: Collection[str]) -> bool:
    """Left for the reader to fill in, since the page is not one that sets what it uses."""
    if _EXPLAINS_ITSELF.search(name):
        return True
    used, words = _variables_used(analysis), set(name.upper().split("_"))
    if any(words & {*other.upper().split("_")} for other in earlier if other not in used):
        return False  # one that is set, and never used, seems to be meant
    if len({each.command for each in world.unset if each.name == name}) > 2:
        return True  # its author has not overlooked it
    others = {each.name for each in world.unset if each.name not in analysis.prose_text} - {name}
    return used.isdisjoint(earlier) or not all(map(READERS_VARIABLES.fullmatch, others))


def _other_spelling(analysis: PageAnalysis, use: Expansion) -> Fault | None:
    """The reader is to set both, yet they differ in case alone, and the text names neither."""
    for other in _variables_used(analysis) if not use.name.isupper() else ():
        if other.isupper() and other == use.name.upper() and not use.name.islower():
            message = f"{code(use.name)} is used here, but the page also uses {code(other)}"
            return Fault.at(use.word.span_of(use.name), message, fix=f"write {code(other)}")
    return None


def _renamed_folder(world: World, use: Expansion) -> Fault | None:
    """`A_PATH` may be the reader's own, but hardly where the page sets `A_DIR`."""
    stem = use.name.removesuffix("PATH")
    for other in (stem + end for end in ("DIR", "FOLDER", "ROOT") if stem.endswith("_")):
        if (value := world.assigned.get(other)) and use.name not in world.assigned:
            message = f"{code(use.name)} is used here, but line {value.line} sets {code(other)}"
            span, fix = use.word.span_of(use.name), f"write {code(other)}"
            return Fault.at(span, message, value.line, fix, certain=False)
    return None


@rule("shell")
def unexported_variable(analysis: PageAnalysis) -> Iterator[Fault]:
    r"""A variable is set on its own line without `export`, so the next program never sees it.

    Example:
          ```bash
        - VLLM_USE_DEEP_GEMM=0
        + VLLM_USE_DEEP_GEMM=0 \
          vllm serve acme/chat
          ```
    """
    for block, script in analysis.scripts:
        last_program = max(
            (command.line for command in script.commands if command.words), default=0
        )
        for command in script.commands if script.shell is Shell.BASH else ():
            if command.words or command.line > last_program:
                continue
            used = _variables_used(analysis)
            for name, value in command.assignments[-1:]:
                is_computed = not all(isinstance(part, str) for part in value.parts)
                is_sure = command.end_line > command.line or _is_setting(analysis, name)
                # Among variables that are used, one more is a leftover. A sourced script sees it.
                is_harmless = re.search(r"\$[{A-Z]|\bsource ", block.text) and not is_sure
                if name.isupper() and name not in used and not is_computed and not is_harmless:
                    yield Fault.at(
                        command.last
                        if value.line == value.end_line
                        else analysis.page.span_of_line(value.end_line),
                        f"{code(name)} is neither exported nor used, so no program sees it",
                        fix="put `export` before it, or continue the line",
                        certain=is_sure,
                    )


def _is_setting(analysis: PageAnalysis, name: str) -> bool:
    """Programs name their variables after themselves."""
    return name.partition("_")[0].lower() in analysis.catalog.programs or bool(_SETTING.match(name))


@once_per_page
def _variables_used(analysis: PageAnalysis) -> set[str]:
    """Those that a command expands, exports by name, or hands to a container."""
    passed = re.findall(r"(?:\bexport|-e|--env) ([\w ]+)(?![\w =])", analysis.code_text)
    expanded = re.findall(r"\$[{(]{0,2}(\w+)", analysis.code_text)
    return {*" ".join(passed).split(), *expanded, "PATH", "IFS"}
