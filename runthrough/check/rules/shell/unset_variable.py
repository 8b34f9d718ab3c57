"""A variable does not reach the command that needs it.

The page may set it too late, under a slightly different name, only for another system, or without
`export`. A use may also have lost its `$`, or be written `$(NAME)` as in a Makefile. A variable
that the page never sets is taken to be the reader's own.

Example:
      ```bash
      export MODEL_ID=acme/chat
    - vllm serve $MODELID
    + vllm serve $MODEL_ID
      ```
"""

import re
from collections.abc import Iterator
from itertools import islice

from runthrough.check.analysis import PageAnalysis, once_per_page
from runthrough.check.facts import Expansion
from runthrough.check.rules.registry import WARNING, Fault, system_rule
from runthrough.check.world import World
from runthrough.pages.model import Shell
from runthrough.programs.messages import code
from runthrough.spelling import near_miss_in_letters

_FOLDER_SUFFIX = re.compile(r"_(?:PATH|DIR|FOLDER|ROOT)$")
_LIBRARY_SETTING = re.compile(r"(?:CUDA|HIP|HSA|NCCL|OMP|LD|TORCH|PYTORCH)_")
_NOT_EXPANDED = re.compile(r"(?<![\\$])\$\((\w+)\)|(?<![${\\])\{(\w+)\}")
_MAX_VARIABLES = 200


@system_rule(WARNING)
def unset_variable(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    first_uses = {use.name: use for use in reversed(world.unset)}
    for use in islice(first_uses.values(), _MAX_VARIABLES):
        if fault := _explain(analysis, world, use):
            yield fault
    yield from _on_any_system(analysis)


def _explain(analysis: PageAnalysis, world: World, use: Expansion) -> Fault | None:
    name, span = use.name, use.word.span_of(use.name)
    line, used = span.page_line, f"{code(name)} is used here"
    values = (each.value for each in use.command.assignments if each.name == name)
    if use.word.raw.startswith(f"{name}=") or use.word in values:
        return None  # The page passes on the reader's own value, or adds to it.
    if use.command.words and any(each.name == name for each in use.command.assignments):
        message = f"{used}, but the shell expands it before it sets it for this command"
        return Fault(span, message, fix="set it on a line of its own")
    place = analysis.page.span_of_line
    if setter := world.assigned.get(name):
        # If another block sets it, or a later line only adds to it, it may be the reader's own.
        is_extended = analysis.page.lines[setter.line - 1].count(name) > 1
        is_near = analysis.block_at(setter.line) is analysis.block_at(line) and not is_extended
        is_passed_on = use.command.conditional or use.command.name in ("", "export")
        is_later = is_near and setter.line > use.command.end_line and not is_passed_on
        message = f"{used}, but is set later, on line {setter.line}"
        return Fault(span, message, place(setter.line), "set it first") if is_later else None
    assigned = islice(world.assigned.items(), _MAX_VARIABLES)
    earlier = {other: value.line for other, value in assigned if value.line < line}
    is_the_readers = name in analysis.prose_text
    renamed = None if is_the_readers else _renamed_folder(name, earlier)
    if meant := near_miss_in_letters(name, earlier) or renamed:
        message = f"{used}, but line {earlier[meant]} sets {code(meant)}"
        return Fault(span, message, place(earlier[meant]), f"write {code(meant)}")
    if is_the_readers:
        return None
    if name not in (name.upper(), name.lower()) and name.upper() in _variables_used(analysis):
        message = f"{used}, but the page also uses {code(name.upper())}"
        return Fault(span, message, fix=f"write {code(name.upper())}")
    for other in analysis.worlds:
        setter = other.assigned.get(name) or other.assigned.get(name.upper())
        block = analysis.block_at(setter.line) if setter else None
        if setter and block and block.tabs and setter.line < line and other is not world:
            message = f"{used}, but is set for another system only, on line {setter.line}"
            return Fault(span, message, place(setter.line), "set it for this system too")
    return None


def _renamed_folder(name: str, earlier: dict[str, int]) -> str | None:
    """`A_PATH` may be the reader's own, but hardly where the page sets `A_DIR`."""
    stem = _FOLDER_SUFFIX.sub("", name)
    twins = (each for each in earlier if stem == _FOLDER_SUFFIX.sub("", each) != each)
    return next(twins, None) if stem != name else None


@once_per_page
def _on_any_system(analysis: PageAnalysis) -> list[Fault]:
    return [*_not_exported(analysis), *_not_expanded(analysis)]


def _not_exported(analysis: PageAnalysis) -> Iterator[Fault]:
    for _, script in analysis.scripts:
        last_program = max((each.line for each in script.commands if each.words), default=0)
        for command in script.commands if script.shell is Shell.BASH else ():
            if command.words or not command.assignments or command.line > last_program:
                continue
            name, value = command.assignments[-1]
            is_literal = all(isinstance(part, str) for part in value.parts)
            if not (name.isupper() and is_literal) or name in _variables_used(analysis):
                continue
            # Several in one command were meant to lead into a program. One alone may be a leftover.
            if len(command.assignments) > 1 or _is_setting(analysis, name):
                message = f"{code(name)} is neither exported nor used, so no program sees it"
                span = analysis.page.span_of_line(value.end_line)
                yield Fault(span, message, fix="put `export` before it, or continue the line")


def _is_setting(analysis: PageAnalysis, name: str) -> bool:
    """Programs name their variables after themselves."""
    is_programs = name.partition("_")[0].lower() in analysis.catalog.programs
    return is_programs or _LIBRARY_SETTING.match(name) is not None


def _not_expanded(analysis: PageAnalysis) -> Iterator[Fault]:
    assigned = {name for world in analysis.worlds for name in world.assigned if name.isupper()}
    for _, command in analysis.commands if assigned else ():
        for word in command.words:
            found = _NOT_EXPANDED.search(word.raw)
            name = (found[1] or found[2]) if found else ""
            if not found or name not in assigned or re.search(r"['\s]", word.raw):
                continue
            if found[1]:
                effect = f"runs a command {code(name)}"
            elif f"${{{name}}}" in analysis.code_text or "${" in word.raw:
                effect = "is passed as it stands"
            else:
                continue  # The page writes its placeholders so.
            message = f"{code(found[0])} {effect}"
            yield Fault(word.part(*found.span()), message, fix=f"write `${{{name}}}`")


@once_per_page
def _variables_used(analysis: PageAnalysis) -> set[str]:
    """Returns those that a command expands, exports by name, or hands to a container."""
    passed = re.findall(r"(?:\bexport|-e|--env) ([\w ]+)(?![\w =])", analysis.code_text)
    expanded = re.findall(r"\$[{(]{0,2}(\w+)", analysis.code_text)
    return {*" ".join(passed).split(), *expanded, "PATH", "IFS"}
