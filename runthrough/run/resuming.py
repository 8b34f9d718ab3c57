"""`--keep` notes where a route stood, and `--from` goes on there."""

import json
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from runthrough.errors import UsageError
from runthrough.pages import Page
from runthrough.plan.routes import Route
from runthrough.run.isolation.workspace import LEDGER, PREFIX, Workspace

_NOTE = "kept.json"


def note_kept(workspace: Workspace, page: Page, route: Route, shells: dict[str, str]) -> None:
    """`shells` has the last job that each finished, with the shell in use last."""
    note = {"of": [str(page.path.resolve()), route.title], "id": workspace.id, "shells": shells}
    (workspace.root / _NOTE).write_text(json.dumps(note), "utf-8")


def latest_kept(page: Page, route: Route) -> tuple[Path, dict[str, Any]]:
    """Returns this user's latest kept folder for the route, unless a runner is using it."""
    found = []
    for path in Path(tempfile.gettempdir()).glob(f"{PREFIX}*/{_NOTE}"):
        with suppress(OSError, ValueError, KeyError):
            is_own = os.name == "nt" or path.parent.lstat().st_uid == os.getuid()
            note = json.loads(path.read_bytes())
            is_free = not path.with_name(LEDGER).exists()
            if is_own and is_free and note["of"] == [str(page.path.resolve()), route.title]:
                found.append((path.stat().st_mtime, path.parent.resolve(), note))
    if not found:
        raise UsageError(f"--from needs a run of {page.path} [{route.title}] with --keep before it")
    return max(found, key=lambda each: each[0])[1:]
