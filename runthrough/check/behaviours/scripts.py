"""Python and bash. A Python script of the page's repository may list the flags that it takes."""

import posixpath
import re
from collections.abc import Sequence
from functools import lru_cache

from runthrough.check.behaviours.arguments import look_up_paths
from runthrough.check.behaviours.undescribed import may_do_anything, run_tool
from runthrough.check.context import CommandContext
from runthrough.check.facts import Call, Purpose
from runthrough.check.python_clients import read_script
from runthrough.pages.model import Line
from runthrough.programs.arguments import Argument
from runthrough.programs.invocation import Invocation
from runthrough.programs.program import Program
from runthrough.syntax.guessing import program_name

_PYTHONS_SWITCHES = ("-u", "-B", "-O", "-3")
_PACKAGE_FOLDERS = ("", "src/", "python/")
_MAX_LINES = 5000


def shell(context: CommandContext, call: Call) -> None:
    if not call.rest:
        run_tool(context, call)  # It reads a script from a pipe.
    elif any(re.fullmatch(r"-[a-z]*c", option.written) for option in call.options):
        context.run_script(call.rest[0].lines)
    else:
        context.use(call.rest[0], Purpose.RUN)
        may_do_anything(context, call.rest)


def python(context: CommandContext, call: Call) -> None:
    _run_python(context, call.arguments)


def launch(context: CommandContext, call: Call) -> None:
    """A launcher such as `torchrun` gives a Python script the words that follow its name."""
    words = call.arguments
    for index, word in enumerate(words):
        if word.text.endswith(".py") or word.text in ("-m", "--module"):
            look_up_paths(context, [call.word, *words[:index]])
            _run_python(context, words[index:])
            return
    run_tool(context, call)


def suits(program: Program, words: Sequence[Argument]) -> bool:
    """Many scripts share a name, so a command is of this one only if it has most of the flags."""
    options = Invocation(program, words[0], words[1:]).options
    return 2 * sum(option.takes is None for option in options) <= len(options)


def _run_python(context: CommandContext, words: Sequence[Argument]) -> None:
    while words and words[0].text in _PYTHONS_SWITCHES:
        words = words[1:]
    first = words[0].text if words else "-"
    if first in ("-m", "--module") and len(words) > 1:
        file = _module_file(context, words[1])
        _check_flags(context, file, words[1:])
        context.run(words[1:], "module", file)
    elif first == "-c" and len(words) > 1:
        _read_code(context, words[1].lines)
    elif first == "-":
        _read_code(context, context.lines_of("-"))
    elif not first.startswith("-"):
        _run_file(context, words)


def _run_file(context: CommandContext, words: Sequence[Argument]) -> None:
    script = words[0]
    use = context.use(script, Purpose.RUN)
    if use and use.entry and use.entry.text:
        _read_code(context, use.entry.text)
        return
    file = use.shipped if use else context.in_repository(script.text)
    _check_flags(context, file, words)
    context.run([script.with_text(program_name(script.text)), *words[1:]], "script", file)


def _read_code(context: CommandContext, lines: list[Line] | None) -> None:
    if lines and len(lines) < _MAX_LINES:
        read_script(context.world, context.block, lines)


def _module_file(context: CommandContext, module: Argument) -> str | None:
    """Returns the repository's file for `python -m`. Records a miss in one of its own packages."""
    checkout, path = context.world.checkout, module.text.replace(".", "/")
    if checkout is None or not re.fullmatch(r"\w+(?:\.\w+)*", module.text):
        return None
    files = (f"{top}{path}{end}" for top in _PACKAGE_FOLDERS for end in (".py", "/__main__.py"))
    if found := next(filter(None, map(context.in_repository, files)), None):
        return found
    package, is_inner, _ = path.partition("/")
    for top in _PACKAGE_FOLDERS if is_inner else ():
        if context.in_repository(f"{top}{package}/__init__.py"):
            # A package may be built from several folders.
            if not (context.in_repository(top + path) or _ending_in(context, f"{path}.py")):
                context.look_up(module.with_text(f"{top}{path}.py"))
            break
    return None


def _ending_in(context: CommandContext, path: str) -> list[str]:
    assert context.world.checkout
    named = context.world.checkout.repository.named(posixpath.basename(path))
    return [file for file in named if f"/{file}".endswith(f"/{path}")]


def _check_flags(context: CommandContext, file: str | None, words: Sequence[Argument]) -> None:
    if file and context.world.checks_usage and (program := _program_in(context, file)):
        context.check_usage(Invocation(program, words[0], words[1:]))


def _program_in(context: CommandContext, file: str) -> Program | None:
    assert context.world.checkout
    text = context.world.checkout.repository.text_of(file) or ""
    return _read_program(text, posixpath.basename(file)) if "ArgumentParser" in text else None


@lru_cache(maxsize=256)
def _read_program(text: str, name: str) -> Program | None:
    """Returns None unless the text lists every flag that its program takes."""
    from runthrough.programs.sources import python  # Few pages need it.

    try:
        program = python.read_python([text])
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    program.name = name
    return program if program.complete and program.flags else None
