"""A command uses a path that is probably not there.

Any word of any command is reported if it starts as a path of the page's repository, but does not
exist. `check` tries it from the page's folder and from each folder above it, and leaves out a path
that Git ignores, or that the page asks the reader to make.

This rule also reports a folder that must exist before Docker mounts it, a program that the page
built under a longer name, and a file that the page includes but does not have.

Example:
      ```bash
    + mkdir models
      docker run -u 1000 -v $PWD/models:/models openvino/model_server \\
        --pull --source_model acme/chat --model_repository_path /models
      ```
"""

import posixpath
import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.checkout import Miss
from runthrough.check.facts import Purpose, Use
from runthrough.check.rules.paths.absences import (
    SOURCE_FILE,
    absent_uses,
    describe,
    is_supplied,
    repository_misses,
    split_at_missing,
    written_names,
)
from runthrough.check.rules.paths.wrong_mount import mount_is_empty
from runthrough.check.rules.registry import WARNING, Fault, route_rule
from runthrough.check.world import World
from runthrough.programs.arguments import HOME, START
from runthrough.programs.messages import code
from runthrough.repository import Repository

_ASKS_FOR_FILE = re.compile(
    r"(?i)creat|sav(?:e|ing)|writ(?:e|ing)|generat|download|cop(?:y|ies)|renam|prepar|\bown\b|named"
    r"|called|\bplace|\bput\b|\badd|suppos|assum|\u521b\u5efa|\u4fdd\u5b58|\u751f\u6210|\u65b0\u5efa"
)
_BUILT = re.compile(r"build\w*|bin|dist|out\w*|target|te?mp|data\w*|models?|logs?|results?")
_MAX_SIBLINGS = 1000


@route_rule(WARNING)
def unknown_path(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    for include in analysis.page.missing_includes:
        yield Fault(include, include.text)
    for miss, repository in repository_misses(analysis, world):
        fault = _not_in_repository(world, repository, miss)
        if fault and not is_excused(analysis, repository, miss):
            yield fault
    for use in absent_uses(world):
        yield from _unprepared_mount(use)
        yield from _shortened_name(use)


def is_excused(analysis: PageAnalysis, repository: Repository, miss: Miss) -> bool:
    """Says whether a step or a sentence supplies the path, or sends the reader to where it is."""
    names = written_names(miss)
    if any(names[-1] in p.text and _ASKS_FOR_FILE.search(p.text) for p in analysis.page.prose):
        return True
    if is_supplied(analysis, repository, miss):
        return True
    if "://" in miss.argument.text:
        return False
    for path in repository.named(names[-1]):
        *above, _ = f"/{path}".rpartition("/" + "/".join(names))
        if above[1] and _names_folder(analysis, posixpath.basename(above[0])):
            return True
    return False


def _names_folder(analysis: PageAnalysis, name: str) -> bool:
    folder = re.escape(name)
    named = rf"(?:\bcd \S*|[`/*]){folder}/?(?![\w/-])|{folder}\W+(?:dir|folder)"
    return not name or bool(re.search(named, f"{analysis.prose_text}\n{analysis.code_text}"))


def _not_in_repository(world: World, repository: Repository, miss: Miss) -> Fault | None:
    names = written_names(miss)
    if not names:
        return None
    # The reading that leaves the least of the path unexplained is the one meant.
    readings = (split_at_missing(repository, place) for place in miss.places)
    folder, missing = min(readings, key=lambda reading: len(reading[1]))
    existing = len(names) - len(missing)
    is_source = SOURCE_FILE.search(names[-1]) is not None
    if "://" in miss.argument.text or existing > 1:
        is_ours = True
    elif miss.is_adrift or (_has_other_clone(world) and not miss.is_anchored):
        is_ours = False
    elif existing == 1 and len(missing) == 1 and is_source:
        is_ours = True
    else:
        # One folder such as `scripts`, or a bare name, is as likely to be another project's.
        is_rooted = existing == 1 or miss.is_anchored or (is_source and len(names) == 1)
        is_ours = is_rooted and _likely_meant(repository, folder, missing, is_source) is not None
    if not is_ours or (not is_source and _BUILT.fullmatch(missing[0])):
        return None
    written, meant = "/".join(names), _likely_meant(repository, folder, missing, is_source)
    message = f"the repository has no {code(written)}"
    if meant:
        message += f", but it has {code(meant)}"
    fix = "correct the path" if meant else "correct the path, or add the step that makes it"
    return Fault(miss.argument, message, fix=fix, cause=written)


def _has_other_clone(world: World) -> bool:
    return world.checkout is not None and len(world.clones) > len(world.checkout.clones)


def _likely_meant(
    repository: Repository, folder: str, missing: list[str], is_source: bool
) -> str | None:
    """Returns the only source file of that name elsewhere, or else a neighbour of a like name."""
    from rapidfuzz import fuzz, process

    if is_source and (elsewhere := repository.named(missing[-1])):
        return elsewhere[0] if len(elsewhere) == 1 and folder != "." else None
    suffix = posixpath.splitext(missing[0])[1]
    siblings = [
        name for name in repository.names_in(folder) if posixpath.splitext(name)[1] == suffix
    ]
    close = process.extractOne(
        missing[0], siblings[:_MAX_SIBLINGS], scorer=fuzz.ratio, score_cutoff=80
    )
    meant = posixpath.normpath("/".join([folder, close[0], *missing[1:]])) if close else None
    return meant if meant and repository.has(meant) else None


def _unprepared_mount(use: Use) -> Iterator[Fault]:
    if not (use.mount and use.container and use.absence and use.purpose.writes):
        return
    is_new = (use.mount.host or "").startswith((HOME, START)) and not use.absence.may_be_made_by
    if is_new and mount_is_empty(use) and not use.container.is_root:
        message = (
            "no step made the folder that this mounts: Docker will, and only root may write to it"
        )
        yield Fault(use.mount, message, use, "make the folder first")


def _shortened_name(use: Use) -> Iterator[Fault]:
    """A step writes `acme-probe`, and the next runs `probe`; or the other way round."""
    assert use.absence
    if use.purpose is not Purpose.RUN or use.enters or use.shipped:
        return
    wanted = posixpath.splitext(use.absence.name)
    for made in use.absence.siblings:
        stem, suffix = posixpath.splitext(made.name)
        shorter, longer = sorted([stem, wanted[0]], key=len)
        is_part = shorter in re.split(r"[-_]", longer) or (made.text and longer.startswith(shorter))
        if suffix == wanted[1] and is_part and (made.is_file or made.guessed):
            message = f"no step made {describe(use)}: line {made.line} made {code(made.name)}"
            yield Fault(use, message, made, "make the two paths agree")
