"""Evidence that a path is wrong, though an unknown command may have made anything."""

import posixpath
import re
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import chain

from runthrough.check.analysis import PageAnalysis
from runthrough.check.checkout import Miss
from runthrough.check.files import display
from runthrough.check.repository import Repository
from runthrough.check.rules.registry import Fault
from runthrough.check.unknown_commands import SOURCE_FILE
from runthrough.check.world import World
from runthrough.programs.arguments import START
from runthrough.programs.effects import Purpose
from runthrough.programs.messages import code
from runthrough.spelling import near_miss_in_letters

_MOST_MISSES = 100
_MOST_SIBLINGS = 1000
_BUILT = re.compile(r"build\w*|bin|dist|out\w*|target|te?mp|data\w*|models?|logs?|results?")
_STANDS_FOR_ANY = re.compile(
    r"(?:^|[/_.-])(?:my|your|foo|some|new|custom|name|path|xx+|[A-Z]{4,}_[A-Z_]+)(?:[/_.-]|$)|\.\.\.|\["
)
_READER_SUPPLIES = re.compile(
    r"creat|sav(?:e|ing)|writ(?:e|ing)|generat|download|cop(?:y|ies)|renam|prepar|\bown\b|named"
    r"|called|\bplace|\bput\b|\badd|suppos|assum|\u521b\u5efa|\u4fdd\u5b58|\u751f\u6210|\u65b0\u5efa",
    re.IGNORECASE,
)
_READER_WRITES = re.compile(
    r"creat|sav(?:e|ing)|writ(?:e|ing)|cop(?:y|ies)|\bown\b|\badd|\u521b\u5efa|\u65b0\u5efa", re.I
)
_MAKES = re.compile(r">|#|\b(?:cp|mv|ln|tee|touch|vim?|nano|curl|wget|copy)\b| -o |out")


def not_in_repository(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    checkout = world.checkout
    misses = checkout.misses[:_MOST_MISSES] if checkout else []
    lines = {miss.argument.line for miss in misses}
    for miss in misses:
        assert checkout
        repository, name = checkout.repository, posixpath.basename(miss.places[0])
        if _STANDS_FOR_ANY.search(miss.argument.text) or miss.block.directive("fails"):
            continue
        # A pattern such as `build*` also covers a script that is there under another spelling.
        is_slip = name.endswith((".sh", ".py")) and _respelt(repository, miss.places[0], 1)
        is_ignored = not is_slip and any(map(repository.may_appear, miss.places))
        if is_ignored or _is_supplied(analysis, miss, name, lines):
            continue
        yield from filter(None, [_explain_miss(analysis, world, repository, miss)])


def _is_supplied(analysis: PageAnalysis, miss: Miss, name: str, missing_on: set[int]) -> bool:
    """Whether an earlier command, or the text, has the reader get a file of this name."""
    if "://" in miss.argument.text:
        return False
    # Another command may well read a file of this name, in some other folder of the repository.
    is_deep = miss.argument.text.strip("./").count("/") > 1 and SOURCE_FILE.search(name)
    for block in analysis.page.blocks:
        lines = (line for line in block.lines if line.number < miss.argument.line)
        mentions = (text for number, text in lines if name in text and number not in missing_on)
        if name in block.title or any(not is_deep or _MAKES.search(text) for text in mentions):
            return True
    before = analysis.previous_block.get(miss.block)
    shows_it = before and before.language and before.language[:2] == name.rpartition(".")[2][:2]
    if shows_it and before and not before.is_commands and before.section is miss.block.section:
        return True
    supplies = _READER_WRITES if is_deep else _READER_SUPPLIES
    return any(name in p.text and supplies.search(p.text) for p in analysis.page.prose)


def _explain_miss(
    analysis: PageAnalysis, world: World, repository: Repository, miss: Miss
) -> Fault | None:
    is_url = "://" in miss.argument.text
    written = miss.places[0] if is_url or not miss.argument.known else miss.argument.text
    parts = [part for part in written.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    # The reading that leaves the least of the path unexplained.
    folder, beyond = min((_descend(repository, p) for p in miss.places), key=lambda f: len(f[1]))
    depth = len(parts) - len(beyond)  # how many of the written folders exist
    if not parts or (miss.is_adrift and depth < (2 if miss.argument.known else 1)):
        return None
    is_rooted = miss.is_anchored or depth > 0
    is_source = SOURCE_FILE.search(parts[-1]) is not None or is_url

    def fault(meant: str | None, certain: bool) -> Fault:
        message = f"the repository has no {code(written)}" + (
            f", but it has {code(meant)}" if meant else ""
        )
        fix = "correct the path" if meant else "correct the path, or add the step that makes it"
        return Fault.at(
            miss.argument, message, fix=fix, certain=certain and not miss.is_adrift, cause=written
        )

    is_entered = any(use.enters and use.argument is miss.argument for use in world.uses)
    for place in miss.places if is_source or is_rooted or is_entered else ():
        if meant := _respelt(repository, place, len(parts)):
            return fault(meant, certain=is_source or miss.is_anchored)
    elsewhere = repository.named(parts[-1]) if is_source or is_rooted else []
    whole = [path for path in elsewhere if f"/{path}".endswith("/" + "/".join(parts))]
    if not is_url and any(_names_folder_of(analysis, path, len(parts)) for path in whole):
        return None  # the text may have sent the reader there
    if not is_rooted:
        # After another project's clone, the path may be of that one.
        is_at_home = not world.clones or bool(
            world.checkout and len(world.checkout.clones) == len(world.clones)
        )
        if not is_at_home:
            return None
        if is_source and len(parts) == 1 and not elsewhere:  # renamed, in the page's own folder
            meant = _most_alike(repository, folder, beyond[0], 0.8)
            return fault(meant, certain=False) if meant else None
        return fault(whole[0], certain=False) if len(whole) == 1 and len(parts) > 1 else None
    if len(elsewhere) == 1 and (is_source or "." in parts[-1]):
        return fault(elsewhere[0], certain=is_url or (is_source and not whole and len(parts) > 1))
    meant = _most_alike(repository, folder, beyond[0], 0.8 if "." in parts[-1] else 0.65)
    if is_url or (is_source and len(parts) > 1 and (len(beyond) == 1 or depth > 1)):
        # One folder, such as `scripts`, is as likely to be another project's.
        is_sure = (depth > 1 or miss.is_anchored or bool(meant)) and not (whole or miss.guessed)
        return fault(meant, certain=is_url or is_sure)
    if is_source and len(parts) == 1 and meant and not elsewhere:
        return fault(meant, certain=False)
    # In a fresh clone, with no step between that could have made it.
    is_fresh = miss.is_anchored and not miss.guessed and not _may_be_made(world, miss)
    if is_fresh and (is_source or is_entered) and not _BUILT.fullmatch(beyond[0]):
        return fault(meant, certain=False)
    is_folder = "." not in parts[-1] and not miss.guessed and not _BUILT.fullmatch(beyond[0])
    return fault(meant, certain=False) if is_folder and (depth > 1 or (depth and meant)) else None


def _may_be_made(world: World, miss: Miss) -> bool:
    cloned = max((each.line for each in world.clones if each.line <= miss.argument.line), default=0)
    return cloned < miss.block.line or any(
        cloned < first.line < miss.argument.line for first, *_ in world.unknown_commands
    )


def _most_alike(repository: Repository, folder: str, name: str, likeness: float) -> str | None:
    suffix = posixpath.splitext(name)[1]
    names = [each for each in repository.names_in(folder) if posixpath.splitext(each)[1] == suffix]
    close = get_close_matches(name, names[:_MOST_SIBLINGS], 1, likeness)
    return posixpath.normpath(f"{folder}/{close[0]}") if close else None


def _descend(repository: Repository, path: str) -> tuple[str, list[str]]:
    """The deepest folder of the path that exists, and the names beyond it."""
    parts = path.split("/")
    depth = next((n for n in range(len(parts)) if not repository.has("/".join(parts[: n + 1]))), 0)
    return "/".join(parts[:depth]) or ".", parts[depth:]


def _respelt(repository: Repository, path: str, written_parts: int) -> str | None:
    """The path that exists once one written name has lost a slip, or has its words in order."""
    folder, (name, *rest) = _descend(repository, path)
    if len(rest) >= written_parts:
        return None

    def words(text: str) -> list[str]:
        return sorted(re.split(r"[-_.]", text))

    siblings = repository.names_in(folder)
    same_words = (each for each in siblings if words(each) == words(name))
    with_suffix = (each for each in siblings if not rest and each == f"{name}.txt")
    meant = near_miss_in_letters(name, siblings) or next(chain(same_words, with_suffix), None)
    mended = posixpath.normpath("/".join([folder, meant or name, *rest]))
    return mended if meant and repository.has(mended) else None


def _names_folder_of(analysis: PageAnalysis, path: str, written_parts: int) -> bool:
    folder = "".join(path.split("/")[:-written_parts][-1:])
    named = (
        rf"(?:\bcd \S*|[`/*]){re.escape(folder)}/?(?![\w/-])|{re.escape(folder)}\W+(?:dir|folder)"
    )
    return (
        not folder or re.search(named, f"{analysis.prose_text}\n{analysis.code_text}") is not None
    )


def outside_clone(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """The command just after a clone enters a folder that is not the clone."""
    clones = {clone.line: clone for clone in world.clones}
    for use in world.uses if clones else ():
        clone = clones.get(use.line - 1) or clones.get(use.line)
        if not (clone and use.enters and use.absence and use.path) or use.block.directive("fails"):
            continue
        if (
            use.absence.parent.path != posixpath.dirname(clone.path)
            or use.argument.text[0] in "~/."
        ):
            continue
        checkout, inside = world.checkout, f"{clone.name}/{use.argument.text}"
        is_own = checkout and clone.path in checkout.clones
        if use.shipped and not is_own:
            continue
        has_it = bool(checkout and is_own and checkout.repository.has(use.argument.text))
        message = f"no step made {code(use.argument.text)}: line {clone.line} clones into "
        fix = f"enter {code(inside if has_it or '/' in use.argument.text else clone.name)}"
        is_sure = has_it or not use.absence.may_be_made_by
        yield Fault.at(use, message + code(clone.name), clone, fix, certain=is_sure)


def unread_outputs(world: World) -> Iterator[Fault]:
    """An unknown command writes a path that nothing reads, and the next reads one much like it."""
    read = {each.path for each in world.guessed_paths if not each.is_output}
    read |= {use.path or "" for use in world.uses}
    unread = [
        each
        for each in world.guessed_paths[:_MOST_MISSES]
        if each.is_output and not any(path.startswith(each.path) for path in read)
    ]
    wanted = [(g.argument, g.path) for g in world.guessed_paths if not (g.is_output or g.exists)]
    wanted += [
        (use.argument, use.path)
        for use in world.uses
        if use.purpose is Purpose.RUN and use.absence and use.path and not use.shipped
    ]
    for argument, path in wanted[:_MOST_MISSES] if unread else ():
        earlier = [each for each in unread if each.argument.word.end_line < argument.line]
        if earlier and _is_variant(path, earlier[-1].path):
            output = earlier[-1].argument
            message = f"no step made {code(argument.written)}: line {output.line} writes "
            message += code(display(earlier[-1].path))
            yield Fault.at(argument, message, output, "make the two paths agree", certain=False)


def _is_variant(path: str, other: str) -> bool:
    """The same name in a neighbouring folder, or in the same folder with a word less before it."""
    (folder, name), (other_folder, other_name) = posixpath.split(path), posixpath.split(other)
    if name == other_name:
        return path.startswith(START) and posixpath.dirname(folder) == posixpath.dirname(
            other_folder
        )
    return folder == other_folder and other_name.endswith((f"-{name}", f"_{name}"))
