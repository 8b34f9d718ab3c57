"""Programs of the page's own repository, whose source says which flags they take."""

import ast
import posixpath
import re
import warnings
from dataclasses import replace
from functools import lru_cache

from runthrough.check.applying import apply
from runthrough.check.context import CommandContext
from runthrough.check.facts import OwnCall
from runthrough.check.repository import Repository
from runthrough.programs.arguments import Argument
from runthrough.programs.effects import Certainty, Refuse
from runthrough.programs.invocation import Invocation, read_arguments
from runthrough.programs.messages import code
from runthrough.programs.program import Program
from runthrough.programs.sources.python import read_python
from runthrough.programs.usage import usage_refusals
from runthrough.syntax.guessing import program_name

_HAS_FLAGS = re.compile(r"add_argument|ArgumentParser|\bclick\b|\btyper\b")
_IMPORTS = re.compile(r"^\s*from \.?(\w[\w.]*) import", re.MULTILINE)
_BLANK = re.compile(r"[a-z]+(?:_[a-z]+){2,}")
_LONG_FLAG = re.compile(r"--[A-Za-z][\w.-]{2,80}")
_VERB = re.compile(r"[a-z][a-z_-]{3,40}")
_BUILDS = re.compile(r"(?:add_executable\(|set\(TARGET )\s*([\w-]+)")
# With these, a library or another program defines some of the flags.
_LENDS_PARSER = re.compile(r"HfArgumentParser|TrlParser|parse_known|\.add_\w+_arg\w*\(|\$\{?[@*]")
_PASSES_PARSER = re.compile(r"[(,]\s*\w*parser\s*[,)]")
_MAKES_FLAGS = re.compile(r"""["']--["']|--\{|--%s|\bfire\b|jsonargparse|\btyro\b|\btyper\b""")
_ONLY_BASH = re.compile(
    r"^(?:source(?= )|function(?= \w)|pushd|set -\w*o pipefail|\w+=\(|(?:if|while) \[\[)",
    re.MULTILINE,
)
_MOST_IMPORTS = 40
_PACKAGE_FOLDERS = ("", "src/", "python/")


def module_file(context: CommandContext, module: Argument) -> str | None:
    """The repository's file for `python -m MODULE`. A miss in one of its packages is recorded."""
    checkout, path = context.world.checkout, module.text.replace(".", "/")
    if checkout is None or not re.fullmatch(r"\w+(?:\.\w+)*", module.text):
        return None
    package = path.partition("/")[0]
    for top in _PACKAGE_FOLDERS:
        for file in (f"{top}{path}.py", f"{top}{path}/__main__.py"):
            if found := context.in_repository(file):
                return found
    alike = checkout.repository.named(f"{posixpath.basename(path)}.py") if "/" in path else []
    for top in _PACKAGE_FOLDERS if "/" in path else ():
        is_package = context.in_repository(f"{top}{package}/__init__.py")
        if is_package and not context.in_repository(f"{top}{path}"):
            if any(f"/{each}".endswith(f"/{path}.py") for each in alike):
                break  # a package may be built from several folders
            context.look_up(module.with_text(f"{top}{path}.py"))
            break
    return None


def installed_file(context: CommandContext, program: Argument) -> str | None:
    """The file behind a command that the repository's package installs."""
    checkout = context.world.checkout
    module = checkout and checkout.repository.entry_points.get(program.text)
    paths = (f"{top}{(module or '').replace('.', '/')}.py" for top in _PACKAGE_FOLDERS)
    return next(filter(None, map(context.in_repository, paths)), None) if module else None


def suits(description: Program, arguments: list[Argument]) -> bool:
    """Many scripts share a name, so a call is of this one only if it has most of the flags."""
    invocation = Invocation(description, arguments[0])
    read_arguments(invocation, arguments[1:])
    return 2 * sum(each.takes is None for each in invocation.options) <= len(invocation.options)


def script_elsewhere(context: CommandContext, arguments: list[Argument]) -> str | None:
    """Where the reader's folder is not known: the one script that has this path and these flags."""
    checkout, path = context.world.checkout, arguments[0].text.removeprefix("./")
    if checkout is None or not checkout.is_current or not path.endswith(".py"):
        return None
    named = checkout.repository.named(posixpath.basename(path))
    files = [file for file in named if f"/{file}".endswith(f"/{path}")]
    is_at_home = len(checkout.clones) == len(context.world.clones)
    if len(files) != 1 or not is_at_home or sum(a.text[:2] == "--" for a in arguments) < 2:
        return None
    description = _description_of(checkout.repository, files[0])
    return files[0] if description and suits(description, arguments) else None


def handed_on(context: CommandContext, file: str, arguments: list[Argument]) -> list[Argument]:
    """The script, with its arguments, that a launcher of the repository's own is to run."""
    starts = [n for n, each in enumerate(arguments) if n and each.text.endswith(".py")]
    checkout = context.world.checkout
    if starts and checkout and "REMAINDER" in (checkout.repository.text_of(file) or ""):
        return arguments[starts[0] :]
    return []


def check_flags(context: CommandContext, file: str | None, arguments: list[Argument]) -> bool:
    """Returns whether the program is the project's own, so that its source can judge its flags."""
    world, name = context.world, program_name(arguments[0].text)
    if world.checkout is None or not world.checkout.is_current:
        return False
    repository = world.checkout.repository
    if not (file or _is_own_command(context, repository, arguments[0])):
        return False
    if (text := repository.text_of(file) if file else "") is None:
        return False
    description = _description_of(repository, file) if file and file.endswith(".py") else None
    if description:
        _check_described(context, description, arguments)
        if description.complete:
            return True
    elif file and file.endswith(".py") and not _is_python(text):
        return False
    world.unknown_commands.append(arguments)  # so that the page's other calls count
    flags = [each.with_text(each.text.partition("=")[0]) for each in arguments[1:]]
    unlisted = [each for each in flags if _LONG_FLAG.fullmatch(each.text) and each.text not in text]
    if _LENDS_PARSER.search(text):
        return description is not None or not unlisted
    is_lent = _PASSES_PARSER.search(text)  # another function may add a flag for each field
    lists_flags = description is not None and not (is_lent or _MAKES_FLAGS.search(text))
    verbs = (each for each in arguments[1:2] if "." not in name and _VERB.fullmatch(each.text))
    verbs = (each for each in verbs if each.text not in text)
    world.own_calls.append(OwnCall(name, next(verbs, None), unlisted, lists_flags))
    return True


@lru_cache(maxsize=256)
def _is_python(text: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def check_interpreter(context: CommandContext, shell: Argument, script: Argument) -> None:
    """`sh` is dash on Debian and Ubuntu, whatever the script's first line says."""
    for text in context.sources_of(script.text)[:1]:
        if found := _ONLY_BASH.search(text):
            message = f"{code(script.text)} uses {code(found[0])}, which `sh` lacks on Ubuntu"
            fix = "run it with `bash`"
            apply(
                context, Refuse("foreign-syntax", shell, message, fix, certainty=Certainty.LIKELY)
            )


def _is_own_command(context: CommandContext, repository: Repository, program: Argument) -> bool:
    """One that the project installs, is named after, or builds."""
    name = program_name(program.text)
    if name in repository.entry_points or repository.is_called(name):
        return True
    if not re.fullmatch(r"(?:\./)?(?:[\w-]+/)*[\w-]{3,}", program.text) or "/" not in program.text:
        return False
    is_within = context.in_repository(".") is not None
    return is_within and name in _built_programs(repository)


@lru_cache(maxsize=16)
def _built_programs(repository: Repository) -> set[str]:
    texts = (repository.text_of(path) or "" for path in repository.named("CMakeLists.txt"))
    return {name for text in texts for name in _BUILDS.findall(text)}


def _check_described(
    context: CommandContext, description: Program, arguments: list[Argument]
) -> None:
    invocation = Invocation(description, arguments[0])
    read_arguments(invocation, arguments[1:])
    for refusal in usage_refusals(invocation, context):
        # `--count number_of_devices` is for the reader to fill in.
        is_blank = (
            isinstance(refusal.at, Argument)
            and _BLANK.fullmatch(refusal.at.text)
            and not refusal.fix
        )
        if refusal.certainty is Certainty.SURE and not is_blank:
            apply(context, _weighed(refusal, description))


def _description_of(repository: Repository, file: str) -> Program | None:
    """From the file alone if that lists every flag, and else with the modules that it imports."""
    text, name = repository.text_of(file) or "", posixpath.basename(file)
    own = _described((text,), name)
    if own and own.complete:
        return own
    folders = (f"{posixpath.dirname(file) or '.'}/", *_PACKAGE_FOLDERS)
    modules = [module.replace(".", "/") for module in _IMPORTS.findall(text)[:_MOST_IMPORTS]]
    paths = dict.fromkeys(f"{folder}{module}.py" for module in modules for folder in folders)
    texts = (repository.text_of(path) or "" for path in paths if repository.has(path))
    # One that parses arguments as its own program lends none.
    lenders = [each for each in texts if "add_argument" in each and "__main__" not in each]
    return _described((text, *lenders), name) if lenders else own


def _weighed(refusal: Refuse, description: Program) -> Refuse:
    """A page may show only the flags that it is about, and another file may add some."""
    if refusal.rule == "incomplete-command" or not description.complete:
        return replace(refusal, certainty=Certainty.LIKELY)
    return refusal


@lru_cache(maxsize=256)
def _described(texts: tuple[str, ...], name: str) -> Program | None:
    try:
        description = read_python(texts) if any(map(_HAS_FLAGS.search, texts)) else Program()
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    description.name = name
    return description if description.flags else None
