"""The runner's end of watch.py, from which it learns the HTTP answers that a command got."""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from runthrough.run.isolation.workspace import Workspace
from runthrough.run.traffic import watch

_TRY_AGAIN = (429, 503)


@dataclass(frozen=True, slots=True)
class Request:
    url: str = ""
    status: int = 0
    reads: bool = False  # a GET
    noticed: bool = False  # the client failed on it, so the shell knows
    hands_on_status: bool = False  # to another command, as in `code=$(curl -w %{http_code})`
    source: str | None = None  # of the page's Python files, if they sent it and it was refused
    taken_port: int = 0  # held back, since this port is someone else's


class RequestLog:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._folder = workspace.private / "requests"
        self._folder.mkdir()
        self._log = self._folder / "requests.jsonl"
        self._log.touch()
        self._read = 0
        self._held_back: set[int] = set()
        workspace.environment["RUNTHROUGH_REQUESTS"] = str(self._folder)
        startup = str(Path(watch.__file__).with_name("startup"))
        workspace.environment["RUNTHROUGH_STARTUP"] = startup  # for when a page sets the path anew
        paths = filter(None, [startup, workspace.environment.get("PYTHONPATH")])
        workspace.environment["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(paths))
        # For a curl that no script stands in front of: on Windows, or by its path from a script.
        # Older versions know the file by one name alone.
        place = self._folder.as_posix()
        settings = f'dump-header = "{place}/last.headers"\nlibcurl = "{place}/last.c"\n'
        (self._folder / ("_curlrc" if os.name == "nt" else ".curlrc")).write_text(settings, "utf-8")
        workspace.environment["CURL_HOME"] = str(self._folder)
        if os.name != "nt":
            self.watch_curl_as("curl")

    def watch_curl_as(self, name: str) -> None:
        if curl := shutil.which("curl", path=self._workspace.search_path):
            command = shlex.join([sys.executable, "-I", "-S", watch.__file__, curl])
            folder = shlex.quote(str(self._folder))
            self._workspace.add_shim(name, f'RUNTHROUGH_REQUESTS={folder} exec {command} "$@"')

    def hold_back(self, ports: set[int]) -> None:
        """Marks each port with a file, since Windows cannot replace a list that is being read."""
        for port in ports - self._held_back:
            watch.taken_mark(self._folder, port).touch()
        for port in self._held_back - ports:
            watch.taken_mark(self._folder, port).unlink()
        self._held_back = ports

    def take(self) -> list[Request]:
        """Returns the requests since the last call."""
        rows = self._log.read_bytes().split(b"\n")[self._read : -1]
        self._read += len(rows)
        requests = [Request(**json.loads(row)) for row in rows]
        return requests + _last_in_dump(self._folder / "last.headers")


def refusals(requests: Sequence[Request]) -> list[Request]:
    """Returns the HTTP errors, except those of polling an address that answered in the end."""
    answered: set[str] = set()
    refused = []
    for request in reversed(requests):
        if request.status < 400:
            answered.add(request.url)
        elif not (request.url in answered and (request.reads or request.status in _TRY_AGAIN)):
            refused.append(request)
    return refused[::-1]


def _last_in_dump(headers: Path) -> list[Request]:
    """Returns curl's last answer. Its address and options come from the C that curl also writes."""
    if not headers.exists():
        return []
    statuses = watch.STATUS_LINE.findall(headers.read_bytes())
    headers.write_bytes(b"")
    source = headers.with_suffix(".c")
    call = source.read_text("utf-8", "replace") if source.exists() else ""
    url = [*re.findall(r'CURLOPT_URL, "(.*)"', call)[-1:], "curl's address"][0]
    if os.name != "nt" and not watch.LOOPBACK_PORT.search(url):
        return []  # Ignore non-local URLs: an installer probably made this request.
    return [Request(url, int(s), noticed="CURLOPT_FAILONERROR" in call) for s in statuses[-1:]]
