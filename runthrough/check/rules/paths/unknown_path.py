"""A command uses a path that is probably not there.

Any word of any command is reported if the page's repository lacks that path but has a similar one,
or has at least its first two folders.
`check` tries it from the page's folder and from each folder above it, and leaves out a path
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
    as_written,
    describe,
    is_entered,
    is_supplied,
    names_beside,
    repository_misses,
    split_at_missing,
    written_names,
)
from runthrough.check.rules.paths.wrong_mount import mount_is_empty
from runthrough.check.rules.registry import WARNING, Fault, route_rule
from runthrough.check.world import World
from runthrough.pages.spans import Line
from runthrough.programs.arguments import HOME, START
from runthrough.programs.messages import code
from runthrough.repository import Repository

_ASKS_FOR_FILE = re.compile(
    r"(?i)creat|sav(?:e|ing)|writ(?:e|ing)|generat|download|cop(?:y|ies)|renam|prepar|\bown\b|named"
    r"|called|\bplace|\bput\b|\badd|suppos|assum|\u521b\u5efa|\u4fdd\u5b58|\u751f\u6210|\u65b0\u5efa"
)
_ASKS_TO_WRITE = re.compile(
    r"(?i)creat|sav(?:e|ing)|writ(?:e|ing)|cop(?:y|ies)|\bown\b|\u521b\u5efa"
)
_PROJECT_LINK = re.compile(r"https://github\.com/[\w.-]+/[\w.-]*\w")
_BUILT = re.compile(r"build\w*|bin|dist|out\w*|target|te?mp|data\w*|models?|logs?|results?")
_SCRIPTS = (".py", ".sh")


@route_rule(WARNING)
def unknown_path(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    for include in analysis.page.missing_includes:
        if not _may_be_generated(analysis, world, include):
            yield Fault(include, include.text)
    for miss, repository in repository_misses(analysis, world):
        fault = _not_in_repository(analysis, world, repository, miss)
        if fault and not is_excused(analysis, repository, miss):
            yield fault
    for use in absent_uses(world):
        yield from _unprepared_mount(use)
        yield from _shortened_name(use)


def _may_be_generated(analysis: PageAnalysis, world: World, include: Line) -> bool:
    """A site's build may write an included file, which Git then ignores."""
    if (checkout := world.checkout) is None:
        return False
    names = re.findall(r"[\w./-]+\.\w+", analysis.page.lines[include.number - 1][:500])
    places = (place for name in names for place in checkout.from_starts(name))
    return any(map(checkout.repository.may_appear, places))


def is_excused(analysis: PageAnalysis, repository: Repository, miss: Miss) -> bool:
    """Says whether a step or a sentence supplies the path, or sends the reader to where it is."""
    names = written_names(miss)
    # A script that lies deep in the repository is not one that the reader downloads or generates.
    is_deep = len(names) > 2 and SOURCE_FILE.search(names[-1])
    asks = _ASKS_TO_WRITE if is_deep else _ASKS_FOR_FILE
    if any(names[-1] in prose.text and asks.search(prose.text) for prose in analysis.page.prose):
        return True
    if any(map(repository.may_appear, miss.places)) or is_supplied(analysis, miss):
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


def _not_in_repository(
    analysis: PageAnalysis, world: World, repository: Repository, miss: Miss
) -> Fault | None:
    names = written_names(miss)
    if not names:
        return None
    # The reading that leaves the least of the path unexplained is the one meant.
    readings = (split_at_missing(repository, place) for place in miss.places)
    folder, missing = min(readings, key=lambda reading: len(reading[1]))
    existing = len(names) - len(missing)
    is_source = SOURCE_FILE.search(names[-1]) is not None
    enters = is_entered(world, miss)
    if not is_source and (_BUILT.fullmatch(missing[0]) or (_is_bare(miss) and not enters)):
        return None
    is_certain_place = "://" in miss.argument.text or existing > 1
    if not is_certain_place and _may_be_elsewhere(world, repository, miss):
        return None
    if _is_right_elsewhere(repository, miss) and not _runs_in_repository(
        analysis, repository, miss
    ):
        return None
    is_the_projects = names[0].endswith(_SCRIPTS) or names[0].startswith("requirements")
    if len(names) == 1 and not (miss.is_anchored or is_the_projects):
        return None  # Any other bare name is most often the reader's own file.
    meant = _similar_neighbour(repository, folder, missing)
    if is_source and len(elsewhere := repository.named(names[-1])) == 1:
        shared = {*folder.split("/"), *missing[:-1]} & {*elsewhere[0].split("/")}
        if (shared and len(names) > 1) or _runs_in_repository(analysis, repository, miss):
            meant = elsewhere[0]
    # A lone folder, such as `scripts`, may be another project's.
    is_shipped = is_source or enters or "://" in miss.argument.text
    is_missing = is_certain_place and (is_shipped or not _may_be_output(world, miss))
    if not (meant or is_missing or (is_shipped and _follows_clone(world, miss))):
        return None
    message = f"the repository has no {code(as_written(miss))}"
    fix = "correct the path, or add the step that makes it"
    if meant:
        message, fix = f"{message}, but it has {code(meant)}", "correct the path"
    return Fault(miss.argument, message, fix=fix, cause=as_written(miss))


def _may_be_output(world: World, miss: Miss) -> bool:
    """A script that has run may have made data or a model. Outside a clone, `$PWD` is a guess."""
    scripts = (use for use in world.uses if use.purpose is Purpose.RUN and not use.enters)
    has_run = any(use.line < miss.argument.line and use.seen.endswith(".sh") for use in scripts)
    return has_run or (miss.argument.text.startswith("/") and not miss.is_anchored)


def _may_be_elsewhere(world: World, repository: Repository, miss: Miss) -> bool:
    """A folder such as `scripts` may be that of another project, which the page clones or links."""
    if miss.is_anchored:
        return False
    if miss.cwd_unknown or (world.checkout and len(world.clones) > len(world.checkout.clones)):
        return True
    links = _PROJECT_LINK.findall(" ".join(prose.text for prose in miss.block.lead_in))
    return not all(map(repository.is_at, links))


def _is_right_elsewhere(repository: Repository, miss: Miss) -> bool:
    """Says whether the path leads to a file from some folder, in which the reader may well be."""
    names = written_names(miss)
    ending = "/" + "/".join(names)
    return not miss.is_anchored and any(
        path.endswith(ending) for path in repository.named(names[-1])
    )


def _follows_clone(world: World, miss: Miss) -> bool:
    """Says whether its own block made the clone, and no unknown command has run in it since."""
    line = miss.argument.line
    cloned = max((each.line for each in world.clones if each.line <= line), default=0)
    if miss.guessed or not miss.is_anchored or cloned < miss.block.line:
        return False
    return not any(cloned < words[0].line < line for words in world.unknown_commands)


def _runs_in_repository(analysis: PageAnalysis, repository: Repository, miss: Miss) -> bool:
    """Says whether another path in the same command shows that the reader is in the repository."""
    line = miss.argument.line
    commands = (each for _, each in analysis.commands if each.line <= line <= each.end_line)
    paths = (word.raw for each in commands for word in each.words)
    return any(
        re.fullmatch(r"\w[\w.-]*(?:/[\w.-]+)+", path) and repository.has(path) for path in paths
    )


def _is_bare(miss: Miss) -> bool:
    """With no suffix, `./a/b` may be a program that a build makes, and `a/b` a model's id."""
    text = miss.argument.text
    may_be_id = miss.guessed and text.count("/") == 1 and not re.search(r"\.[a-z]+$", text)
    return may_be_id or (text.startswith("./") and "." not in posixpath.basename(text))


def _similar_neighbour(repository: Repository, folder: str, missing: list[str]) -> str | None:
    """Returns the path that exists once its first missing name is replaced by a similar one."""
    from rapidfuzz import fuzz, process

    suffix = posixpath.splitext(missing[0])[1]
    siblings = [n for n in names_beside(repository, folder) if posixpath.splitext(n)[1] == suffix]
    cutoff = 80 if suffix else 65  # A shared suffix makes any two names more alike.
    close = process.extractOne(missing[0], siblings, scorer=fuzz.ratio, score_cutoff=cutoff)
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
        if suffix == wanted[1] in ("", *_SCRIPTS) and is_part and (made.is_file or made.guessed):
            message = f"no step made {describe(use)}: line {made.line} made {code(made.name)}"
            yield Fault(use, message, made, "make the two paths agree")
