"""Rules about the flags of described programs."""

import re
from bisect import bisect_right
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.evidence import lost_values
from runthrough.check.rules.registry import Fault, refusals, route_rule, rule
from runthrough.check.world import World
from runthrough.programs.description import Takes
from runthrough.programs.invocation import Option
from runthrough.programs.messages import code
from runthrough.syntax.syntax import ProblemKind

_VISIBLE_GPUS = re.compile(r"^[^#]*?_VISIBLE_DEVICES=[\"']?(\d[\d,]*+)(?![$\w])")


@route_rule("shell")
def misplaced_flag(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A flag is on the wrong side of the image's name in `docker run`.

    Docker reads the flags before the image, and passes everything after it to the program.

    Example:
          ```bash
        - docker run vllm/vllm-openai -p 8000:8000 --model acme/chat
        + docker run -p 8000:8000 vllm/vllm-openai --model acme/chat
          ```
    """
    return refusals(world, "misplaced-flag")


@route_rule("shell")
def missing_value(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A flag that takes a value has none.

    Example:
          ```bash
        - vllm serve acme/chat --max-model-len --port 9000
        + vllm serve acme/chat --max-model-len 4096 --port 9000
          ```
    """
    yield from refusals(world, "missing-value")
    yield from lost_values(analysis, world)


@route_rule("shell")
def wrong_value(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A flag has a value that the program does not accept.

    The value may not be a number, be out of range, or look like a typo of a known choice. Or it is
    the URL of a web page, where the program wants a model's id or a file.

    Example:
          ```bash
        - ovms --pull --source_model acme/chat --model_repository_path . --task text-generation
        + ovms --pull --source_model acme/chat --model_repository_path . --task text_generation
          ```
    """
    return refusals(world, "wrong-value")


@route_rule("shell")
def stray_argument(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A word is neither a flag, a flag's value, nor an argument that the program takes.

    Usually a flag has lost its dashes or its name, or a value with a space has lost its quotes.

    Example:
          ```bash
        - vllm serve acme/chat tensor-parallel-size 4
        + vllm serve acme/chat --tensor-parallel-size 4
          ```
    """
    return refusals(world, "stray-argument")


@route_rule("shell")
def incomplete_command(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A command lacks a flag that it needs, or has two that exclude each other.

    Example:
          ```bash
        - ovms --rest_port 8000 --model_path chat
        + ovms --rest_port 8000 --model_path chat --model_name chat
          ```
    """
    # What ends in a continuation is a fragment, or has a finding of its own.
    unfinished = {
        block
        for block, script in analysis.scripts
        if any(each.kind is ProblemKind.DANGLING_CONTINUATION for each in script.problems)
    }
    faults = refusals(world, "incomplete-command")
    return (fault for fault in faults if analysis.block_at(fault.line) not in unfinished)


@route_rule("shell")
def removed_flag(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A flag has been removed from the program.

    This is only a warning if the page may be meant for an older version or a fork. That is the case
    if the page pins a version, runs a tagged image, builds the program from source, or never
    installs it.

    Example:
          ```bash
          pip install vllm
        - vllm serve acme/chat --num-scheduler-steps 8
        + vllm serve acme/chat
          ```
    """
    for refusal, block in world.refusals:
        if refusal.rule == "removed-flag" and not block.directive("fails"):
            product = re.escape(refusal.message.split()[0])
            text = analysis.code_text + analysis.prose_text
            is_pinned = re.search(rf"(?i){product}\S*(?:[=<~]=|:v?\d|\.git|@| v?\d+\.\d)", text)
            is_latest = re.search(rf"install [^\n]*(?<!\S){product}\s|{product}\S*:latest", text)
            is_sure = bool(is_latest) and not is_pinned
            yield Fault.at(refusal.at, refusal.message, fix=refusal.fix, certain=is_sure)


@rule("shell")
def repeated_flag(analysis: PageAnalysis) -> Iterator[Fault]:
    """A flag is given twice. If the two values differ, one of them is silently ignored.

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
            yield Fault.at(option, message, first, "remove one", certain=differs)


@rule("shell")
def too_few_gpus(analysis: PageAnalysis) -> Iterator[Fault]:
    """A server is told to use more GPUs than its block makes visible.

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
                    yield Fault.at(size, message, number, certain=not is_spread)
                break
