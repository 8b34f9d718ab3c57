"""Decides whether the reader of a page has the version of a program that is installed here."""

import re
from collections.abc import Iterable

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from runthrough.asking.programs.installed import CannotJudge, InstalledProgram
from runthrough.check.launches import Launch
from runthrough.plan.routes import Route
from runthrough.programs.messages import code


def require_same_version(
    program: InstalledProgram, launch: Launch, routes: Iterable[Route]
) -> None:
    """Raises CannotJudge, unless one of the page's ways to install the program gives this one."""
    if not program.kind and "PATH" in launch.variables:
        raise CannotJudge("the page changes the path, which may then lead to another program")
    if program.repository:
        return
    # A plugin's name, a URL and a folder have the package's name in them too.
    name = re.escape(canonicalize_name(program.package or program.name))
    mention = re.compile(rf"(?<![a-z\d]){name}(?![a-z\d])")
    named = [each for each in launch.packages if mention.search(canonicalize_name(each.text))]
    others = [each for each in named if not _is_installed(each.text, program)]
    for route in routes if others else ():
        taken = [each for each in named if route.passes(each.line)]
        if route.passes(launch.command.line) and taken and not any(e in others for e in taken):
            return
    if others:
        wanted = code(others[0].text)
        raise CannotJudge(f"the page installs {wanted}, and this machine has {program.label}")


def _is_installed(text: str, program: InstalledProgram) -> bool:
    try:
        wanted = Requirement(text)
    except InvalidRequirement:  # It is a URL, a folder, or another installer's way to pin.
        return False
    packages = program.environment.packages if program.environment else {}
    if package := packages.get(canonicalize_name(wanted.name)):
        return not wanted.url and wanted.specifier.contains(package.version, prereleases=True)
    return text == program.name
