"""Python programs of the page's own repository, whose source says which flags they take."""

import posixpath
import re
from dataclasses import replace
from functools import lru_cache

from runthrough.programs.arguments import Argument
from runthrough.programs.description import Description
from runthrough.programs.effects import Certainty, Refuse
from runthrough.programs.invocation import Invocation, read_arguments
from runthrough.programs.sources.python import read_python
from runthrough.programs.usage import usage_refusals
from runthrough.simulation.applying import apply
from runthrough.simulation.context import CommandContext
from runthrough.simulation.repository import Repository

_HAS_FLAGS = re.compile(r"add_argument|ArgumentParser|\bclick\b|\btyper\b")
_IMPORTS = re.compile(r"^\s*from \.?(\w[\w.]*) import", re.MULTILINE)
_BLANK = re.compile(r"[a-z]+(?:_[a-z]+){2,}")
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
    for top in _PACKAGE_FOLDERS if "/" in path else ():
        is_package = context.in_repository(f"{top}{package}/__init__.py")
        if is_package and not context.in_repository(f"{top}{path}"):
            context.look_up(module.with_text(f"{top}{path}.py"))
            break
    return None


def installed_file(context: CommandContext, program: Argument) -> str | None:
    """The file behind a command that the repository's package installs."""
    checkout = context.world.checkout
    module = checkout and checkout.repository.entry_points.get(program.text)
    paths = (f"{top}{(module or '').replace('.', '/')}.py" for top in _PACKAGE_FOLDERS)
    return next(filter(None, map(context.in_repository, paths)), None) if module else None


def check_flags(context: CommandContext, file: str | None, arguments: list[Argument]) -> bool:
    """Returns whether the file's flags could be read."""
    checkout = context.world.checkout
    description = _description_of(checkout.repository, file) if checkout and file else None
    if description is None:
        return False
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
    if not description.complete:
        context.world.unknown_commands.append(arguments)  # so that the page's other calls count
    return True


def _description_of(repository: Repository, file: str) -> Description | None:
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


def _weighed(refusal: Refuse, description: Description) -> Refuse:
    """A page may show only the flags that it is about, and another file may add some."""
    if refusal.rule == "incomplete-command" or not description.complete:
        return replace(refusal, certainty=Certainty.LIKELY, edit=None)
    return refusal


@lru_cache(maxsize=256)
def _described(texts: tuple[str, ...], name: str) -> Description | None:
    try:
        description = read_python(texts) if any(map(_HAS_FLAGS.search, texts)) else Description()
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    description.name = name
    return description if description.flags else None
