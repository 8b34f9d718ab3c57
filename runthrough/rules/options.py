"""Rules about the flags of described programs."""

import re
from bisect import bisect_right
from collections.abc import Iterator

from runthrough.findings import Edit
from runthrough.programs.arguments import Argument
from runthrough.programs.description import Takes
from runthrough.programs.invocation import Invocation, Option
from runthrough.rules.registry import Fault, code, listing, rule
from runthrough.simulation.analysis import PageAnalysis
from runthrough.spelling import near_miss_in_letters

_VISIBLE_GPUS = re.compile(r"^[^#]*?_VISIBLE_DEVICES=[\"']?(\d[\d,]*+)(?![$\w])")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?[kKmMgG]?|auto")
_DOCKER_ONLY = ("--publish", "--volume", "--env", "--rm", "--gpus", "--network", "--group-add")


def _whole_commands(analysis: PageAnalysis) -> Iterator[Invocation]:
    """Those of which every word is known, and was read as its author meant."""
    for invocation in analysis.invocations:
        is_whole = not (invocation.open_ended or invocation.only_prints_help)
        if is_whole and invocation.options and invocation.block not in analysis.unreadable:
            yield invocation


@rule("shell")
def misplaced_flag(analysis: PageAnalysis) -> Iterator[Fault]:
    """A flag stands on the wrong side of a container's image.

    Docker reads what comes before the image, and hands the rest to the program.

    Example:
          ```bash
        - docker run vllm/vllm-openai -p 8000:8000 --model acme/chat
        + docker run -p 8000:8000 vllm/vllm-openai --model acme/chat
          ```
    """
    for invocation in analysis.invocations:
        container = invocation.container
        if container is None or container.invocation.command is not invocation.command:
            continue
        docker = container.invocation
        for option in invocation.options:
            flag = docker.description.aliases.get(option.written, option.written)
            if option.takes is None and flag in _DOCKER_ONLY:
                message = f"{code(option.written)} is Docker's, but stands after the image"
                yield Fault(option.line, message, fix="move it before the image")
        for option in docker.options:
            if option.takes is None and option.written in invocation.description.flags:
                message = f"{code(option.written)} is the server's, but stands before the image"
                yield Fault(option.line, message, fix="move it after the image")


@rule("shell")
def missing_value(analysis: PageAnalysis) -> Iterator[Fault]:
    """A flag that takes a value has none.

    Example:
          ```bash
        - vllm serve acme/chat --max-model-len --port 9000
        + vllm serve acme/chat --max-model-len 4096 --port 9000
          ```
    """
    for _, option in analysis.options:
        if not option.values and option.takes not in (None, Takes.NOTHING, Takes.OPTIONAL):
            message = f"{code(option.written)} takes a value, but none follows"
            yield Fault(option.line, message, fix="give it one, or remove it")


@rule("shell")
def wrong_value(analysis: PageAnalysis) -> Iterator[Fault]:
    """A flag's value is not a number where one is wanted, or is a near miss of a known choice.

    Example:
          ```bash
        - ovms --pull --source_model acme/chat --model_repository_path . --task text-generation
        + ovms --pull --source_model acme/chat --model_repository_path . --task text_generation
          ```
    """
    for invocation in analysis.invocations:
        for option in invocation.options:
            value = option.values[0] if option.values else None
            is_text = value and value.known and not _NUMBER.fullmatch(value.text)
            if value and is_text and option.takes is Takes.INTEGER:
                message = f"{code(option.written)} takes a number, not {code(value.text)}"
                is_blank = value.text.isupper() or value.text.startswith(("{", "[", "xx", "your"))
                yield Fault(value.line, message, certain=not is_blank)
        for flag, choices in invocation.description.choices.items():
            value = invocation.value(flag)
            if value is None or not value.known or value.text in choices:
                continue
            meant = near_miss_in_letters(value.text, choices)
            message = f"{code(flag)} takes {listing(choices, 'or', 8)}, not {code(value.text)}"
            if meant and meant.lower() == value.text.lower():
                continue
            if meant:
                edit = Edit(value.span, meant) if value.text in value.word.raw else None
                yield Fault(value.line, message, fix=f"write {code(meant)}", edit=edit)
            elif invocation.description.complete:
                yield Fault(value.line, message)


@rule("shell")
def stray_argument(analysis: PageAnalysis) -> Iterator[Fault]:
    """A word is neither a flag, a flag's value, nor an argument that the program takes.

    Usually a flag has lost its dashes or its name, or a value with a space has lost its quotes.

    Example:
          ```bash
        - vllm serve acme/chat tensor-parallel-size 4
        + vllm serve acme/chat --tensor-parallel-size 4
          ```
    """
    for invocation in analysis.invocations:
        wanted = invocation.description.positionals
        if wanted is None or "..." in "".join(wanted) or invocation.elided:
            continue
        room = len(wanted) - ("MODEL" in wanted and "--model" in invocation.given)
        for argument in invocation.positionals[room:][:1]:
            is_word = argument.known and re.match(r"[\w/{]", argument.text)
            if is_word and not _may_belong_to_unknown_flag(invocation, argument):
                name = invocation.description.name
                yield Fault(argument.line, f"{name} has no use for {code(argument.text)}")


def _may_belong_to_unknown_flag(invocation: Invocation, argument: Argument) -> bool:
    words = invocation.command.words
    position = next((n for n, word in enumerate(words) if word is argument.word), 0)
    before = {id(word) for word in words[:position]}
    earlier = [option for option in invocation.options if id(option.word.word) in before]
    return bool(earlier) and earlier[-1].takes is None


@rule("shell")
def incomplete_command(analysis: PageAnalysis) -> Iterator[Fault]:
    """A command lacks a flag that it needs, or has two that exclude each other.

    Example:
          ```bash
        - ovms --rest_port 8000 --model_path chat
        + ovms --rest_port 8000 --model_path chat --model_name chat
          ```
    """
    for invocation in _whole_commands(analysis):
        description, given = invocation.description, invocation.given
        for flag in description.required:
            if invocation.value(flag) is None:
                yield Fault(invocation.line, f"{description.name} needs {code(flag)}")
        for flag, needed in description.requires.items():
            if flag in given and not any(_is_given(analysis, invocation, name) for name in needed):
                message = f"{code(flag)} needs {code(needed[0])} too"
                is_sure = not any(name[0] == "$" for name in needed)  # the reader may have it set
                yield Fault(
                    given[flag].line, message, fix=f"add {code(needed[0])}", certain=is_sure
                )
        for flag, excluded in description.conflicts.items():
            for other in excluded:
                if flag in given and other in given:
                    message = f"{code(flag)} cannot be combined with {code(other)}"
                    yield Fault(given[flag].line, message, given[other].line, "remove one")
    for world in analysis.worlds:
        for container in world.containers:
            if container.image is None and not container.invocation.open_ended:
                yield Fault(container.invocation.command.end_line, "this `docker run` has no image")


def _is_given(analysis: PageAnalysis, invocation: Invocation, name: str) -> bool:
    if name.startswith("$"):
        return name[1:] in invocation.variables or name[1:] in analysis.prose_text
    return name in invocation.given


@rule("shell")
def repeated_flag(analysis: PageAnalysis) -> Iterator[Fault]:
    """A flag is given twice. With two values, one of them is silently lost.

    Example:
          ```bash
        - vllm serve acme/chat -tp 8 --tensor-parallel-size 4
        + vllm serve acme/chat --tensor-parallel-size 4
          ```
    """
    for invocation in analysis.invocations:
        seen: dict[tuple[str, str], Option] = {}
        for option in invocation.options if invocation.description.roles else ():
            first = seen.setdefault((option.flag, option.key), option)
            if first is option or option.takes in (None, Takes.LIST):
                continue
            values = [" ".join(value.text for value in o.values) for o in (first, option)]
            differs = values[0] != values[1] and option.takes is not Takes.JSON
            detail = f", as {code(values[0])} and as {code(values[1])}" if differs else ""
            message = f"{code(option.flag)} is given twice{detail}"
            yield Fault(option.line, message, first.line, "remove one", certain=differs)


@rule("shell")
def too_few_gpus(analysis: PageAnalysis) -> Iterator[Fault]:
    """A server is split over more GPUs than its block lets it see.

    Example:
          ```bash
        - CUDA_VISIBLE_DEVICES=0,1 vllm serve acme/chat --tensor-parallel-size 4
        + CUDA_VISIBLE_DEVICES=0,1,2,3 vllm serve acme/chat --tensor-parallel-size 4
          ```
    """
    for invocation in analysis.invocations:
        size = invocation.role("tensor_parallel")
        if size is None or size.integer is None or invocation.role("nodes"):
            continue
        end = bisect_right(invocation.block.lines, invocation.line, key=lambda line: line.number)
        for number, text in reversed(invocation.block.lines[max(end - 20, 0) : end]):
            visible = _VISIBLE_GPUS.search(text)
            # A setting in front of an earlier command ended with that command.
            if visible and (number >= invocation.command.line or text.startswith("export ")):
                if (count := visible[1].count(",") + 1) < size.integer:
                    message = f"this needs {size.text} GPUs, but line {number} shows it {count}"
                    is_spread = "ray" in invocation.block.text.split()
                    yield Fault(size.line, message, number, certain=not is_spread)
                break
