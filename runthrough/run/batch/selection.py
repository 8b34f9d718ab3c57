"""Which routes of which pages a run covers."""

import subprocess
import sys
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from runthrough.check.analysis import analyse_page
from runthrough.configuration import Configurations
from runthrough.errors import UsageError
from runthrough.pages import Page, read_page
from runthrough.pages.formats import format_of
from runthrough.pages.search import search
from runthrough.plan.routes import Route
from runthrough.plan.systems import SAME_SYSTEM
from runthrough.programs.catalog import Catalog, load_catalog
from runthrough.run.isolation.variables import without_git_local


class Chosen(NamedTuple):
    page: Page
    route: Route

    @property
    def title(self) -> str:
        return f"{self.page.path.as_posix()} [{self.route.title}]"


def runnable_routes(page: Page, catalog: Catalog | None = None) -> list[Route]:
    """Returns the routes with a command. A page with a bad directive gets one, so that it fails."""
    routes = analyse_page(page, catalog or load_catalog()).routes
    # Alternatives that differ only in plain-text blocks are one to the runner.
    different = {(route.name, *route.plan): route for route in reversed(routes) if route.steps}
    runnable = [route for route in routes if route in different.values()]
    return runnable or (routes[:1] if page.problems else [])


def same_route_on(page: Page, route: Route, catalog: Catalog) -> Route | None:
    """Returns another page's route for the same reader, who takes each first alternative."""
    routes = [each for each in analyse_page(page, catalog).routes if each.steps]
    names = (route.name, SAME_SYSTEM.get(route.name))
    return next((each for name in names for each in routes if each.name == name), None)


def choose(paths: Iterable[str | Path], route_names: Collection[str] = ()) -> list[Chosen]:
    """A page that is another's set-up or clean-up runs only as that."""
    settings = Configurations()
    found = search(paths, settings.formats_to_run)
    if count := sum(map(bool, map(format_of, found.passed_over))):
        note = f"pages passed over, as `run-formats` does not list their format: {count}"
        print(f"runthrough: {note}", file=sys.stderr)
    pages = [read_page(path) for path in found.pages if not settings.of(path).excludes(path)]
    if count := len(found.pages) - len(pages):
        print(f"runthrough: pages passed over, as `exclude` lists them: {count}", file=sys.stderr)
    names = ((page, page.settings.get(key)) for page in pages for key in ("setup", "cleanup"))
    hidden = {(page.path.parent / name).resolve() for page, name in names if isinstance(name, str)}
    pages = [page for page in pages if page.path.resolve() not in hidden]
    chosen = [
        Chosen(page, route)
        for page in pages
        for route in runnable_routes(page, settings.of(page.path).catalog)
    ]
    present = dict.fromkeys(each.route.name for each in chosen)
    for name in route_names:
        if name not in present:
            others = f"there is {', '.join(present)}" if present else "there is no command to run"
            raise UsageError(f"no page has a {name} route; {others}")
    return [each for each in chosen if not route_names or each.route.name in route_names]


def shard(chosen: list[Chosen], index: int, count: int) -> list[Chosen]:
    """Deals the routes in turn, since those of one page take about as long as each other."""
    return chosen[index - 1 :: count]


def affected_since(reference: str, chosen: list[Chosen]) -> list[Chosen]:
    """A page is affected by a change to itself, to a file that it names, and to any file but
    a page: that may be the program it describes."""
    if not chosen:
        return []
    changed = _changed_files(reference, chosen[0].page.path.parent)
    if not all(map(format_of, changed)):
        return chosen
    return [each for each in chosen if any(_reads(each.page, path) for path in changed)]


def _reads(page: Page, path: Path) -> bool:
    includes = [line for line in page.lines if "--8<--" in line or "include" in line]
    includes += map(str, page.settings.values())
    files = {Path(name).resolve() for name in (str(page.path), *page.included)}
    return path in files or any(path.name in line for line in includes)


def _changed_files(reference: str, folder: Path) -> list[Path]:
    def git(*arguments: str) -> str:
        try:
            done = subprocess.run(
                ["git", *arguments], cwd=folder, env=without_git_local(), capture_output=True
            )
        except OSError as error:
            raise UsageError(f"--changed-since needs git: {error.strerror}") from error
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip() or "no common ancestor"
            raise UsageError(f"--changed-since {reference}: {cause}")
        return done.stdout.decode(errors="surrogateescape").rstrip("\n")

    folder = Path(git("rev-parse", "--show-toplevel"))
    base = git("merge-base", "--end-of-options", reference, "HEAD")
    names = git("diff", "-z", "--name-only", "--no-renames", base) + git(
        "ls-files", "-z", "--others", "--exclude-standard"
    )
    return [(folder / name).resolve() for name in names.split("\0") if name]
