"""Opens the models that a page names, and notes those that could not be asked about."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from runthrough.check.analysis import PageAnalysis
from runthrough.check.facts import NamedModel
from runthrough.findings import Unanswered
from runthrough.models.files import Missing, ModelFiles, ModelFolder, NotAsked

ELSEWHERE = "the page fetches it from another hub"


@contextmanager
def asking(analysis: PageAnalysis, *models: NamedModel) -> Iterator[None]:
    """Ends a rule's look at these models if one is missing or cannot be read."""
    try:
        yield
    except Missing:
        pass  # That has rules of its own.
    except NotAsked as error:
        named = next((each for each in models if each.name == error.model), models[0])
        page, subject = analysis.page, error.model or named.name
        span = page.cells.in_file(named.span) if page.cells else named.span
        path = span.path or page.path.as_posix()
        analysis.not_asked.append(Unanswered(path, span.line, subject, str(error)))


def files_of(analysis: PageAnalysis, model: NamedModel) -> ModelFiles:
    """Raises Missing or NotAsked."""
    owner, _, rest = model.name.partition("/")
    if folder := model.call.program.hub.bundled.get(owner):
        return _bundled(model.name, f"{folder}/{rest}")
    revision = model.revision.text if model.revision else None
    if revision and not re.fullmatch(r"(?![A-Z_]+$)\w[\w./+-]*", revision):
        raise NotAsked("its revision is not known", model.name)
    assert analysis.hub, "the rules of this group run only with a hub"
    try:
        return analysis.hub.model(model.name, revision)
    except NotAsked as error:
        raise NotAsked(str(error), model.name) from error
    except Missing as error:
        if model.is_elsewhere:
            raise NotAsked(ELSEWHERE, model.name) from error
        raise


def target_files(analysis: PageAnalysis, model: NamedModel) -> ModelFiles:
    """A head in the speculators format can be served alone, and then names its own target."""
    files = files_of(analysis, model)
    match files.config():
        case {"speculators_config": {"verifier": {"name_or_path": str(name)}}}:
            return files_of(analysis, NamedModel(model.span, name, model.call))
    return files


def _bundled(name: str, path: str) -> ModelFiles:
    """Finding a top-level package does not import it."""
    package, _, inside = path.partition("/")
    found = find_spec(package) if package.isidentifier() else None
    if not (found and found.submodule_search_locations):
        raise NotAsked(f"it comes with {package}, which is not installed", name)
    folder = Path(found.submodule_search_locations[0], inside)
    if not folder.is_dir():
        raise NotAsked(f"the installed {package} does not have it", name)
    return ModelFolder(name, folder)
