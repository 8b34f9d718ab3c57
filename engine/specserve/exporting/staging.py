"""Changes a folder all at once: a copy is changed, and then takes its place."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from specserve.outputs import OWN_PREFIX, locked, scratch_folder

# Holds the old folder between the two renames of a swap.
PREVIOUS = f"{OWN_PREFIX}previous"


@contextmanager
def staged(destination: Path) -> Iterator[Path]:
    """Gives a copy made of hard links, so a file in it must be replaced and never written to."""
    destination = destination.resolve()
    parent = destination.parent
    with locked(parent), scratch_folder(parent) as staging:
        _settle(parent / PREVIOUS)
        if destination.exists():
            shutil.copytree(
                destination, staging, symlinks=True, copy_function=link, dirs_exist_ok=True
            )
        yield staging
        try:
            if destination.exists():
                (parent / PREVIOUS).mkdir()
                destination.rename(parent / PREVIOUS / destination.name)
            staging.rename(destination)
        finally:
            _settle(parent / PREVIOUS)


def _settle(previous: Path) -> None:
    """Ends a swap, also a killed one: the old folder goes back unless a new one has its place."""
    if not previous.exists():
        return
    for old in previous.iterdir():
        if not (place := previous.with_name(old.name)).exists():
            old.rename(place)
    # It is moved first, so that a half-deleted folder can never be put back.
    with scratch_folder(previous.parent) as trash:
        previous.rename(trash / previous.name)


def link(source: str | Path, name: str | Path) -> None:
    Path(name).unlink(missing_ok=True)
    try:
        os.link(source, name)
    except OSError:  # Another disk, or one without hard links.
        shutil.copy2(source, name)
