"""Rules about files and folders: what one step makes, and where a later step looks for it."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from runthrough.check.analysis import PageAnalysis
from runthrough.check.facts import Use
from runthrough.check.files import display
from runthrough.check.rules.lost_paths import not_in_repository, outside_clone, unread_outputs
from runthrough.check.rules.mounts import (
    READERS_OWN,
    absent_uses,
    mount_is_empty,
    mount_mistaken,
    prepared_instead,
)
from runthrough.check.rules.registry import Fault, route_rule
from runthrough.check.world import World
from runthrough.plan.labels import names_a_system
from runthrough.programs.arguments import HOME, START
from runthrough.programs.effects import Purpose
from runthrough.programs.messages import code, listing
from runthrough.spelling import near_miss, near_miss_in_letters
from runthrough.syntax.guessing import guess_shell

_SUPPOSES = re.compile(
    r"\b(?:suppos|imagin|assum|another|exampl|e\.g|for instance|typical|general|say\b|such as"
    r"|every\b|follows? th)",
    re.I,
)
_THE_EXAMPLE = re.compile(r"\b(?:this|the|our) example\b", re.IGNORECASE)
_READERS_FILE = re.compile(r"\b(?:yours?|own|create|write|put|save|prepare)\b", re.IGNORECASE)
# A recording, a picture or a placeholder, that the reader brings.
_BROUGHT = re.compile(r"\.(?:wav|mp[34]|ogg|png|jpe?g|pdf)$|/(?:your|my)[-_]|\[|/[\d.]+$")
_CLAIMS = re.compile(r"\b(?:should|will|now|result|creat|after)", re.IGNORECASE)


def _is_surely_meant(use: Use) -> bool:
    """Whether what was made elsewhere under the same name is surely what this use is after."""
    elsewhere = use.same_name_elsewhere
    if elsewhere is None or use.path is None or use.path.startswith(READERS_OWN):
        return False
    return not elsewhere.implied or any(
        entry.model for entry in islice(elsewhere.descendants(), 50)
    )


@route_rule("paths")
def missing_path(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A command uses a file or folder that no step made, and that is not in the repository.

    This is an error if the page made it in another place, under a slightly different name, in a
    later step, or only for another system. Otherwise the reader may already have it, so it is at
    most a warning.

    `check` also looks for a script or a config file in the page's repository, starting from the
    page's folder and from each folder above it. It does not report a path that Git ignores, or that
    is in a submodule.

    Example:
          ```bash
          curl -O https://example.com/prepare.py
          mkdir work
        - cd work
          python prepare.py
          ```
    """
    purposes = (Purpose.MODEL, Purpose.DRAFT, Purpose.READ, Purpose.RUN, Purpose.WRITE_INTO)
    explained = set()
    for lost in chain(
        not_in_repository(analysis, world), outside_clone(analysis, world), unread_outputs(world)
    ):
        explained.add(lost.line)
        yield lost
    for use in absent_uses(world, *purposes):
        elsewhere = use.same_name_elsewhere
        if use.line in explained or (use.shipped and not (elsewhere and elsewhere.is_file)):
            continue
        if (use.path or "").startswith(READERS_OWN) and not (
            use.same_name_elsewhere and use.same_name_elsewhere.model
        ):
            continue
        if mount_mistaken(analysis, world, use):
            continue
        if use.mount and mount_is_empty(use) and prepared_instead(world, use):
            continue
        if fault := _explain_absence(analysis, world, use):
            yield fault
    for use in world.uses:
        entry = use.entry
        if use.purpose is Purpose.MODEL and entry and not (entry.model or entry.opaque):
            models = [inner for inner in islice(entry.descendants(), 200) if inner.model]
            if models and not models[0].name.isdigit() and models[0].line < use.line:
                message = f"{_subject(use)} is not a model's folder: line {models[0].line} made "
                yield Fault.at(use, message + code(display(models[0].path)), models[0].line)


def _subject(use: Use) -> str:
    written, shown = use.argument.written, display(use.path or use.seen)
    same = shown.removeprefix("./") == written.removeprefix("./").replace("\\", "/").rstrip("/")
    return code(written) if same or shown == written else f"{code(written)} ({code(shown)})"


def _explain_absence(analysis: PageAnalysis, world: World, use: Use) -> Fault | None:
    assert use.absence
    found = _made_differently(use) or _not_saved(world, use)
    if found is None and not use.absence.may_be_made_by:
        found = _made_another(use) or _made_at_another_time(analysis, world, use)
        if found is None:
            return _unexplained(analysis, world, use)
    if found and _is_left_to_reader(analysis, use):
        found = replace(found, certain=False)
    return found and replace(found, message=f"no step made {_subject(use)}: {found.message}")


def _is_left_to_reader(analysis: PageAnalysis, use: Use) -> bool:
    """The text asks the reader for this file, by its name or as their own."""
    if analysis.is_walkthrough or use.purpose not in (Purpose.READ, Purpose.RUN):
        return False
    name, previous = posixpath.basename(use.seen), analysis.previous_block.get(use.block)
    near = (
        *use.block.lead_in,
        *(previous.lead_in if previous and not previous.is_commands else ()),
    )
    return any(
        (name in prose.text and _READERS_FILE.search(prose.text))
        or (use.purpose is Purpose.READ and re.search(r"\b(?:of yours|your own)\b", prose.text))
        for prose in near
    )


def _made_differently(use: Use) -> Fault | None:
    """In another folder, or under a name that differs by a typo."""
    assert use.absence
    elsewhere, fix = use.same_name_elsewhere, "make the two paths agree"
    if elsewhere and _is_surely_meant(use):
        message = f"line {elsewhere.line} made {code(display(elsewhere.path))}"
        if use.folder_line > elsewhere.line:
            message += f", and line {use.folder_line} changed folder"
        is_sure = not use.absence.may_be_made_by or elsewhere.model is not None
        if use.folder_line > elsewhere.line and any(
            "terminal" in p.text for p in use.block.lead_in
        ):
            is_sure = False  # a new terminal may start in either folder
        if use.enters and not elsewhere.model and re.match(r"/[d-z]:", use.path or "", re.I):
            return None  # the author's own drive, which the reader is to replace
        if not elsewhere.model and use.path == elsewhere.path.replace(START, HOME):
            is_sure = False  # the reader may have begun in their home folder
        return Fault.at(use, message, elsewhere, fix, certain=is_sure)
    siblings = {entry.name: entry for entry in use.absence.siblings}
    namesake = _saved_namesake(use)
    if meant := near_miss(use.absence.name, siblings) or namesake:
        made = siblings[meant]
        # Names that differ in a digit are siblings, and an unknown command may have made this one.
        is_sure = (
            not use.absence.may_be_made_by
            or namesake is not None
            or near_miss_in_letters(use.absence.name, [meant]) is not None
        )
        return Fault.at(use, f"line {made.line} made {code(meant)}", made, fix, certain=is_sure)
    return None


def _saved_namesake(use: Use) -> str | None:
    """A script that the reader saved, whose name this one only lengthens. Programs write few."""
    assert use.absence
    stem, suffix = posixpath.splitext(use.absence.name)
    if use.purpose is not Purpose.RUN or not suffix:
        return None
    saved = (e.name for e in use.absence.siblings if e.text and e.name.endswith(suffix))
    return next((name for name in saved if stem.startswith(name.removesuffix(suffix))), None)


def _not_saved(world: World, use: Use) -> Fault | None:
    """It was fetched, but only printed, or saved under another name."""
    url = world.fetched.get(posixpath.basename(use.seen))
    if url is None or url.line > use.line or use.purpose not in (Purpose.READ, Purpose.RUN):
        return None
    message = f"line {url.line} fetches it, but does not save it under that name"
    return Fault.at(use, message, url, "save it with `-o`")


def _made_another(use: Use) -> Fault | None:
    """Another of the same kind, in the folder where the path was sought."""
    assert use.absence
    parent = use.absence.parent
    if use.purpose not in (Purpose.MODEL, Purpose.DRAFT) or not use.block.is_commands:
        return None  # a pattern in a `text` fence names no model in particular
    made = [entry for entry in islice(parent.descendants(), 200) if entry.line < use.line]
    others = [e for e in made if (e.listed if use.seen.endswith(".json") else e.model)]
    if use.purpose is Purpose.DRAFT and parent.model and not others:
        return Fault.at(use, f"line {parent.model.line} left no draft there", parent.model.line)
    if others and parent.path.startswith((START, "/c:") if not parent.line else "/"):
        names = listing(display(entry.path) for entry in others)
        return Fault.at(use, f"line {others[0].line} made {names}", others[0])
    return None


def _made_at_another_time(analysis: PageAnalysis, world: World, use: Use) -> Fault | None:
    """Later on this route, or earlier on another."""
    for other in (world, *analysis.worlds):
        entry = other.files.get(use.path)
        if (
            entry is None
            or entry.guessed
            or entry.line in (0, use.line)
            or (other is world) != (entry.line > use.line)
        ):
            continue
        # A step that fails to find a folder is taken to go on as if it had.
        if any(each.line == entry.line and each.absence for each in other.uses[:1000]):
            continue
        maker = analysis.block_at(entry.line)
        if other is world:
            # A reader may have a file of their own, under a name that a later example writes.
            is_apart = (
                use.purpose is Purpose.READ and maker and maker.section is not use.block.section
            )
            when, is_felt = "later", not is_apart
        elif other.windows == world.windows and maker and maker in analysis.blocks_in_choices:
            when, is_felt = "in another alternative only", True
        else:
            # A reader pastes a block that nothing labels, if their shell can run it.
            is_theirs = maker and (names_a_system(maker) or guess_shell(maker.text))
            when, is_felt = "for another system only", bool(is_theirs) and use.block.is_commands
        if is_felt or analysis.is_walkthrough:
            message, fix = f"line {entry.line} makes it {when}", "make it before this step"
            return Fault.at(use, message, entry, fix)
    return None


def _unexplained(analysis: PageAnalysis, world: World, use: Use) -> Fault | None:
    """Worth a word only where the page seems to supply everything else."""
    assert use.path and use.absence
    missing = f"no step made {_subject(use)}"
    if analysis.is_walkthrough:
        return Fault.at(use, missing)
    start = world.files.get(START)
    if start is None or not use.path.startswith(START + "/"):
        return None
    made = islice(start.children.values(), 50)
    supplies = any(entry.line < use.line and entry.name[0] != "." for entry in made)
    if use.purpose is Purpose.WRITE_INTO and not use.container:
        message = f"{missing}, and it must exist"
        return Fault.at(use, message, fix="make it first", certain=supplies)
    is_mentioned = posixpath.basename(use.path) in analysis.prose_text or any(
        each.files.get(use.path) for each in analysis.worlds
    )
    checkout, relative = world.checkout, posixpath.relpath(use.path, START)
    if checkout and any(map(checkout.repository.may_appear, checkout.from_starts(relative))):
        return None
    if (
        supplies
        and not _BROUGHT.search(use.path)
        and not is_mentioned
        and not use.absence.parent.model
    ):
        return Fault.at(use, missing, fix="add the step that makes it", certain=False)
    return None


@route_rule("paths")
def unserved_config(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    r"""A model is added to one configuration file, but the servers read a different one.

    Example:
          ```bash
          ovms --add_to_config --config_path config.json --model_name chat --model_path /srv/chat
        - ovms --add_to_config --config_path confg.json --model_name code --model_path /srv/code
        + ovms --add_to_config --config_path config.json --model_name code --model_path /srv/code
          ovms --rest_port 8000 --config_path config.json
          ```
    """
    read = [
        use for use in world.uses if use.purpose is Purpose.MODEL and use.seen.endswith(".json")
    ]
    served = {use.path: use for use in read if use.entry and use.entry.listed}
    if not served or any(use.path not in served for use in read):
        return
    folders = {posixpath.dirname(path or ""): use for path, use in served.items()}
    for entry in world.files.root.descendants():
        use = folders.get(posixpath.dirname(entry.path))
        if (
            use
            and use.entry
            and entry.listed
            and entry.path not in served
            and entry.line < use.line
        ):
            message = (
                f"no server reads {code(entry.name)}: line {use.line} reads {code(use.entry.name)}"
            )
            is_typo = near_miss(entry.name, [use.entry.name]) is not None
            yield Fault.at(entry, message, use, "name one file in both", certain=is_typo)


@route_rule("paths")
def wrong_tree(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A folder tree shows something that the commands did not make, or leaves out a draft.

    Example:
          ```bash
          hf download acme/chat --local-dir models/chat
          ```

          ```text
          models
        - \u2514\u2500\u2500 coder
        + \u2514\u2500\u2500 chat
          ```
    """
    for tree in world.trees:
        said = " ".join(prose.text for prose in tree.block.lead_in[-2:])
        if _SUPPOSES.search(_THE_EXAMPLE.sub("", said)) and not analysis.is_walkthrough:
            continue
        # Under another heading, and with no word of the result, it may be any tree.
        previous = analysis.previous_block.get(tree.block)
        is_beside = previous and previous.section is tree.block.section
        is_claimed = bool(is_beside or analysis.is_walkthrough or _CLAIMS.search(said))
        is_run = analysis.is_walkthrough
        for shown, parent, instead in tree.extra:
            is_shipped = world.checkout and world.checkout.repository.named(shown.text)
            if shown.text.startswith("(") or (is_shipped and not (parent.model or is_run)):
                continue
            if not (is_claimed or parent.model or instead):
                continue
            alike = [entry for entry in instead if entry.is_file == ("." in shown.text[-6:])]
            other = (alike or instead or [parent])[-1]
            made = listing(entry.name for entry in alike or instead) if instead else "no such thing"
            yield Fault.at(
                shown,
                f"the tree shows {code(shown.text)}, but line {other.line} made {made} there",
                other,
                "paste the real tree",
                certain=is_claimed and (bool(instead) or bool(parent.model)),
            )
        for shown, entry in tree.omitted:
            message = f"the tree leaves out {code(entry.name)}, which line {entry.line} made here"
            yield Fault.at(shown, message, entry, "paste the real tree", certain=False)
