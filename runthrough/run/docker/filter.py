"""The filter of one route, from its start to the removal of all that the route has made."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from runthrough.run.docker.calls import Call, Refusal
from runthrough.run.docker.credentials import write_client_config
from runthrough.run.docker.daemon import DAEMON_ERRORS, Daemon, Stream, connect
from runthrough.run.docker.endpoints import Endpoints
from runthrough.run.docker.hosts import add_variables
from runthrough.run.docker.images import JOURNAL, Images, restore_tags
from runthrough.run.docker.listener import Listener, shortcut_of
from runthrough.run.docker.mounts import Mounts
from runthrough.run.docker.scope import Scope
from runthrough.run.docker.sources import Sources, clear_overlays
from runthrough.run.isolation.workspace import Workspace


class Filter:
    """It reaches the daemon only at the page's first call, since most routes make none."""

    def __init__(self, workspace: Workspace, on_first_call: Callable[[Scope], None]) -> None:
        self._workspace, self._on_first_call = workspace, on_first_call
        self._socket = workspace.private / "docker.sock"
        self._daemon: Daemon | None = None
        self._lock = threading.Lock()
        write_client_config(config := workspace.private / "docker")
        self._listener = Listener(self._socket, workspace.id, self)
        for name in ("DOCKER_CONTEXT", "DOCKER_TLS", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"):
            workspace.environment.pop(name, None)
        workspace.environment["DOCKER_HOST"] = self._listener.address
        workspace.environment["DOCKER_CONFIG"] = str(config)

    def admit(self, call: Call) -> Stream:
        with self._lock:
            self._daemon = self._daemon or self._connect()
        self._endpoints.apply(call)
        return self._daemon.dial()

    def present(self, document: Any) -> Any:
        self._workspace.view.refresh()  # This may be the news that a container has done its work.
        return self._scope.unmark(self._mounts.present(document))

    def close(self) -> None:
        self._listener.close()
        if self._daemon:
            self._daemon.api.close()
        clear_away(self._workspace.root, self._workspace.id, self._workspace.keep)

    def _connect(self) -> Daemon:
        if (api := connect()) is None:
            raise Refusal("Cannot connect to the Docker daemon. Is it running?", 503)
        workspace, daemon = self._workspace, Daemon(api)
        self._scope = Scope(api, workspace.id)
        sources = Sources(workspace, daemon, self._socket)
        self._mounts = Mounts(self._scope, sources)
        images = Images(api, workspace.root / JOURNAL)
        variables = partial(add_variables, daemon, workspace.container_variables)
        self._endpoints = Endpoints(self._scope, self._mounts, images, variables)
        self._on_first_call(self._scope)
        return daemon


def clear_away(root: Path, route_id: str, keep_volumes: bool) -> None:
    """Removes what the route in the workspace at `root` has made, and puts the user's tags back."""
    shortcut_of(route_id).unlink(missing_ok=True)
    has_used_docker = (root / JOURNAL).exists()
    if has_used_docker and (api := connect()):
        with api, suppress(*DAEMON_ERRORS):
            restore_tags(api, root / JOURNAL)
            Scope(api, route_id).remove_all(keep_volumes)
        clear_overlays(root)
