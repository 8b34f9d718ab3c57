"""This module records, in a run's JSON report, which commit and pages the run saw.

It is a pytest plugin. For any other run: `python -m website.stamp REPORT COMMAND...`.
"""

import hashlib
import json
import subprocess
import sys
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from runthrough.pages import Page, PageError, read_page
from runthrough.pages.search import search


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, int, int]:
    if hasattr(config, "workerinput"):  # pytest-xdist's workers write no report
        return (yield)
    reports = [path for path in config.getoption("runthrough_report") if path.suffix == ".json"]
    with _stamping(reports, config.rootpath):
        return (yield)


@contextmanager
def _stamping(reports: list[Path], root: Path) -> Iterator[None]:
    earlier = {path: _written_at(path) for path in reports}
    commit, changes = _git(root, "rev-parse", "HEAD"), _git(root, "status", "--porcelain")
    before = set(_digests(root))
    yield
    # Of a page that was edited meanwhile, nobody can say which version ran.
    pages = dict(sorted(before.intersection(_digests(root))))
    source = {"commit": commit, "modified": bool(changes), "pages": pages}
    for path in reports:
        if _written_at(path) not in (None, earlier[path]):
            report = json.loads(path.read_text("utf-8")) | {"source": source}
            path.write_text(json.dumps(report, indent=2) + "\n", "utf-8")


def digest(page: Page) -> str:
    """Covers the page's own text, and the blocks that it includes from other files."""
    texts = [*page.lines, *(block.text for block in page.blocks)]
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()


def _digests(root: Path) -> Iterator[tuple[str, str]]:
    for path in search([root]).pages:
        with suppress(PageError):
            yield path.relative_to(root).as_posix(), digest(read_page(path))


def _written_at(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.exists() else None


def _git(root: Path, *arguments: str) -> str:
    """Returns nothing where there is no Git, or no repository."""
    with suppress(OSError, subprocess.CalledProcessError):
        done = subprocess.run(["git", *arguments], cwd=root, capture_output=True, check=True)
        return done.stdout.decode(errors="replace").strip()
    return ""


if __name__ == "__main__":
    with _stamping([Path(sys.argv[1])], Path.cwd()):
        finished = subprocess.run(sys.argv[2:])
    sys.exit(finished.returncode)
