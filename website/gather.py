"""Gathers docs/ and demos/ into the one folder that a site generator reads.

MkDocs calls this as a hook. For a generator that has no hooks: `python -m website.gather`.
"""

import os
import re
from pathlib import Path, PurePosixPath

from mkdocs.config.defaults import MkDocsConfig

from website.reference import filled_from_code, rules
from website.verification import Report, read_reports, with_note

ROOT = Path(__file__).resolve().parent.parent
SOURCE = ROOT / ".site-source"
PLACES = {"docs": PurePosixPath(), "demos": PurePosixPath("demos")}

_RELATIVE_LINK = re.compile(r"(?<=\]\()\.\./[^)#\s]+")


def on_config(config: MkDocsConfig) -> None:
    """mkdocs.yml cannot name the folder, since a fresh checkout does not have it."""
    gather(ROOT, SOURCE)
    config.docs_dir = str(SOURCE)


def gather(root: Path, destination: Path) -> None:
    report = read_reports(root / "build")
    files = [path for folder in PLACES for path in (root / folder).rglob("*") if path.is_file()]
    contents = {
        destination / place: _content(path, root, report)
        for path in files
        if (place := place_of(path, root))
    }
    contents |= {destination / name: text.encode() for name, text in rules.pages().items()}
    for stale in set(destination.rglob("*")) - contents.keys():
        if stale.is_file():
            stale.unlink()
    for path, content in contents.items():
        # An unchanged file is left alone, or `mkdocs serve` would rebuild for ever.
        if not path.exists() or path.read_bytes() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)


def place_of(path: Path, root: Path) -> PurePosixPath | None:
    """Where in the site's source a file of the checkout goes."""
    for folder, place in PLACES.items():
        if path.is_relative_to(root / folder):
            return place / path.relative_to(root / folder).as_posix()
    return None


def _content(path: Path, root: Path, report: Report | None) -> bytes:
    if path.suffix != ".md":
        return path.read_bytes()
    name = path.relative_to(root).as_posix()
    text = with_note(path, name, report) if report else path.read_text("utf-8")
    return _with_links_moved(filled_from_code(text, name), path, root).encode()


def _with_links_moved(text: str, path: Path, root: Path) -> str:
    """Links are written to work on a Git host. Those between the two folders move with them."""

    def moved(link: re.Match[str]) -> str:
        source, target = place_of(path, root), place_of((path.parent / link[0]).resolve(), root)
        if source is None or target is None:
            return link[0]
        return Path(os.path.relpath(target, source.parent)).as_posix()

    return _RELATIVE_LINK.sub(moved, text)


if __name__ == "__main__":
    gather(ROOT, SOURCE)
