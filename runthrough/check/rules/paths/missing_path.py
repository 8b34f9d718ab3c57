"""A command uses a path that no step made, and the page or its repository shows what was meant.

The page may make it in another folder, under a slightly different name, in a later step, or only
for another system. Or the repository may have a script or a config file whose name differs by a
typo.

Example:
      ```bash
      curl -O https://example.com/prepare.py
      mkdir work
    - cd work
      python prepare.py
      ```
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from runthrough.check.analysis import PageAnalysis
from runthrough.check.checkout import Miss
from runthrough.check.facts import Purpose, Use
from runthrough.check.files import display, is_under
from runthrough.check.rules.paths.absences import (
    SOURCE_FILE,
    SYSTEM_FOLDERS,
    absent_uses,
    as_written,
    describe,
    is_supplied,
    names_beside,
    repository_misses,
    split_at_missing,
    written_names,
)
from runthrough.check.rules.paths.wrong_mount import is_mount_fault
from runthrough.check.rules.registry import ERROR, Fault, route_rule
from runthrough.check.world import World
from runthrough.plan.labels import stated_label
from runthrough.programs.arguments import HOME, START
from runthrough.programs.messages import code, listing
from runthrough.repository import Repository
from runthrough.spelling import near_miss, near_miss_in_letters
from runthrough.syntax.guessing import guess_shell

_MODELS = (Purpose.MODEL, Purpose.DRAFT)
_NEEDS_PATH = (*_MODELS, Purpose.READ, Purpose.RUN, Purpose.WRITE_INTO)
_KEEPS_NAME = re.compile(r"-[A-Za-z]*O|--remote-name")
_MAX_ENTRIES = 200
_AGREE = "make the two paths agree"


@route_rule(ERROR)
def missing_path(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    for use in absent_uses(world):
        if use.purpose not in _NEEDS_PATH or _may_be_the_readers(use):
            continue
        if not is_mount_fault(analysis, world, use) and (fault := _explain(analysis, world, use)):
            yield replace(fault, message=f"no step made {describe(use)}: {fault.message}")
    for use in world.uses:
        yield from _folder_above_model(use)
    for miss, repository in repository_misses(analysis, world):
        yield from _misspelt_in_repository(analysis, repository, miss)


def _may_be_the_readers(use: Use) -> bool:
    elsewhere = use.same_name_elsewhere
    if (use.path or "").startswith(SYSTEM_FOLDERS):
        return not (elsewhere and elsewhere.model)
    # The repository's file of a bare name is not the one that the page has just fetched.
    is_fetched = elsewhere and elsewhere.is_file and "/" not in use.argument.text
    return bool(use.shipped) and not is_fetched


def _explain(analysis: PageAnalysis, world: World, use: Use) -> Fault | None:
    assert use.absence
    fault = (
        _made_elsewhere(use)
        or _made_with_a_typo(use)
        or _fetched_but_not_saved(analysis, world, use)
    )
    if fault or use.absence.may_be_made_by:
        return fault
    return _made_another_model(use) or _made_at_another_time(analysis, world, use) or _not_made(use)


def _made_elsewhere(use: Use) -> Fault | None:
    made = use.same_name_elsewhere
    if made is None or use.absence is None:
        return None
    has_model = made.model or any(each.model for each in islice(made.descendants(), _MAX_ENTRIES))
    has_moved = use.folder_line > made.line
    if not has_model:
        # The reader may have begun in their home folder, or gone on in a new terminal. A longer
        # path, or one outside the first folder, may lead to a file of their own.
        is_ambiguous = (
            use.path == made.path.replace(START, HOME)
            or (has_moved and use.folder_line < use.block.line)
            or not is_under(use.path or "", START)
            or (made.text is not None and use.argument.text.strip("./").count("/") > 1)
        )
        if is_ambiguous or made.implied or made.guessed or use.absence.may_be_made_by:
            return None
    elif use.absence.may_be_made_by and not made.model:
        return None
    message = f"line {made.line} made {code(display(made.path))}"
    if has_moved:
        message += f", and line {use.folder_line} changed folder"
    return Fault(use, message, made, _AGREE)


def _made_with_a_typo(use: Use) -> Fault | None:
    """If an unknown command has run, it may have made a sibling that differs in a digit."""
    assert use.absence
    siblings = {entry.name: entry for entry in use.absence.siblings if not entry.guessed}
    find_typo = near_miss_in_letters if use.absence.may_be_made_by else near_miss
    if meant := find_typo(use.absence.name, siblings):
        return Fault(
            use, f"line {siblings[meant].line} made {code(meant)}", siblings[meant], _AGREE
        )
    return None


def _fetched_but_not_saved(analysis: PageAnalysis, world: World, use: Use) -> Fault | None:
    """curl prints what it fetches, unless it is told to keep the name."""
    url = world.fetched.get(posixpath.basename(use.seen))
    if url is None or url.line > use.line or use.purpose not in (Purpose.READ, Purpose.RUN):
        return None
    fetch = next((each for _, each in analysis.commands if url.word in each.words), None)
    if use.same_name_elsewhere or fetch is None or fetch.name != "curl":
        return None
    if any(_KEEPS_NAME.match(word.raw) for word in fetch.words):
        return None
    message = f"line {url.line} fetches it, but does not save it under that name"
    return Fault(use, message, url, "save it with `-o`")


def _made_another_model(use: Use) -> Fault | None:
    """The folder in which the model was sought holds one, but under another name."""
    assert use.absence
    if use.purpose not in _MODELS or not use.block.is_commands:
        return None
    parent = use.absence.parent
    made = [each for each in islice(parent.descendants(), _MAX_ENTRIES) if each.line < use.line]
    others = [each for each in made if (each.listed if use.seen.endswith(".json") else each.model)]
    if use.purpose is Purpose.DRAFT and parent.model and not others:
        return Fault(use, f"line {parent.model.line} left no draft there", parent.model)
    if others and (parent.line or parent.path.startswith((START, "/c:"))):
        names = listing(display(entry.path) for entry in others)
        return Fault(use, f"line {others[0].line} made {names}", others[0], _AGREE)
    return None


def _made_at_another_time(analysis: PageAnalysis, world: World, use: Use) -> Fault | None:
    """A later step of this route makes the path, or an earlier step of another route does."""
    path = use.path or ""
    for other in (world, *analysis.worlds):
        # The route's last step may have removed it again, but `by_name` still lists it.
        namesakes = other.files.by_name.get(other.files.fold(posixpath.basename(path)), ())
        entry = next((each for each in islice(namesakes, _MAX_ENTRIES) if each.path == path), None)
        maker = analysis.block_at(entry.line) if entry else None
        if entry is None or maker is None or entry.guessed or entry.line == use.line:
            continue
        # A step that fails to find a folder is taken to go on as if it had found it.
        failed = (each for each in islice(absent_uses(other), _MAX_ENTRIES) if each.enters)
        if not maker.is_commands or any(each.line == entry.line for each in failed):
            continue
        if other is world:
            # A reader may have a file of their own, under a name that a later section writes.
            is_proved = use.purpose in _MODELS or maker.section is use.block.section
            when = "later" if is_proved and entry.line > use.line else ""
        elif entry.line > use.line:
            when = ""
        elif other.windows == world.windows and maker in analysis.blocks_in_choices:
            when = "in another alternative only"
        else:
            # A reader pastes a block that nothing labels, if their shell can run it.
            is_theirs = stated_label(maker) or guess_shell(maker.text)
            when = "for another system only" if is_theirs and use.block.is_commands else ""
        if when:
            return Fault(
                use, f"line {entry.line} makes it {when}", entry, "make it before this step"
            )
    return None


def _not_made(use: Use) -> Fault | None:
    """A program may need the folder for its output, where the page supplies all else."""
    assert use.absence
    if use.purpose is Purpose.WRITE_INTO and use.absence.siblings and not use.container:
        return Fault(use, "the program does not make it either", fix="make it first")
    return None


def _folder_above_model(use: Use) -> Iterator[Fault]:
    entry = use.entry
    if use.purpose is not Purpose.MODEL or entry is None or entry.model or entry.opaque:
        return
    inner = next((each for each in islice(entry.descendants(), _MAX_ENTRIES) if each.model), None)
    # A number is the folder of one of the model's versions.
    if inner and inner.line < use.line and not inner.name.isdigit():
        made = f"line {inner.line} made {code(display(inner.path))}"
        yield Fault(use, f"{describe(use)} is not a model's folder: {made}", inner, _AGREE)


def _misspelt_in_repository(
    analysis: PageAnalysis, repository: Repository, miss: Miss
) -> Iterator[Fault]:
    names = written_names(miss)
    if not names or miss.cwd_unknown or not SOURCE_FILE.search(names[-1]):
        return
    for place in miss.places:
        meant = _respelt(repository, place, len(names))
        # A pattern such as `build*` makes Git ignore a script's typo too.
        is_ignored = meant and not place.endswith((".py", ".sh")) and repository.may_appear(place)
        if meant and not is_ignored and not is_supplied(analysis, miss):
            written = as_written(miss)
            message = f"the repository has no {code(written)}, but it has {code(meant)}"
            yield Fault(miss.argument, message, fix="correct the path", cause=written)
            return


def _respelt(repository: Repository, path: str, names_written: int) -> str | None:
    """Returns the path that exists once one name has lost a typo, or has its words in order."""
    folder, (name, *rest) = split_at_missing(repository, path)
    if len(rest) >= names_written:
        return None

    def words(text: str) -> list[str]:
        return sorted(re.split(r"[-_.]", text))

    siblings = names_beside(repository, folder)
    reordered = (each for each in siblings if len(each) == len(name) and words(each) == words(name))
    meant = near_miss_in_letters(name, siblings) or next(reordered, None)
    fixed = posixpath.normpath("/".join([folder, meant or name, *rest]))
    return fixed if meant and repository.has(fixed) and not repository.is_folder(fixed) else None
