"""Which containers, networks and volumes are a route's, and what they are called on the daemon.

Each has the route's label, by which it is listed and removed. Each name gets the route's suffix,
so it never meets one of the user's. The page sees neither.
"""

import time
from contextlib import suppress
from typing import Any, Literal

import docker

from runthrough.run.docker.calls import Json
from runthrough.run.docker.daemon import DAEMON_ERRORS

Kind = Literal["container", "network", "volume"]

PREDEFINED_NETWORKS = ("default", "bridge", "host", "none", "nat")
# Compose finds its containers by this label, so the user's Compose must not find the page's.
PROJECT_LABEL = "com.docker.compose.project"
REMOVAL_SECONDS = 30


class Scope:
    def __init__(self, api: docker.APIClient, route_id: str) -> None:
        self.api = api
        # The id is in the key, so that a run which a page starts can add a label of its own.
        self.label = f"runthrough.route.{route_id}"
        self.label_filter = f"{self.label}=true"
        self.suffix = f"-runthrough-{route_id[:12]}"

    def real_name(self, name: str) -> str:
        return name + self.suffix if name else ""

    def labels(self, given: dict[str, str] | None = None) -> dict[str, str]:
        """Returns the labels for something that the page makes."""
        labels = {**(given or {}), self.label: "true"}
        if PROJECT_LABEL in labels:
            labels[PROJECT_LABEL] = self.real_name(labels[PROJECT_LABEL])
        return labels

    def owns(self, labels: dict[str, str] | None) -> bool:
        return (labels or {}).get(self.label) == "true"

    def may_see(self, kind: Kind, item: Json) -> bool:
        is_predefined = kind == "network" and item["Name"] in PREDEFINED_NETWORKS
        return is_predefined or self.owns(item.get("Labels"))

    def own(self, kind: Kind, running: bool = False) -> list[Json]:
        filters: Json = {"label": self.label_filter}
        if kind == "container":
            return list(self.api.containers(all=not running, filters=filters))
        if kind == "network":
            return list(self.api.networks(filters=filters))
        return list(self.api.volumes(filters=filters)["Volumes"] or [])

    def resolve(self, kind: Kind, reference: str) -> str:
        """Translates a name or an id of the page's for the daemon.

        Anything that is not the route's becomes a name that the daemon says it does not know.
        """
        reference = reference.removeprefix("/")
        if not reference or (kind == "network" and reference in PREDEFINED_NETWORKS):
            return reference
        items = self.api.networks() if kind == "network" else self.own(kind)
        items = [item for item in items if self.may_see(kind, item)]
        names = {name for item in items for name in names_of(item)}
        if self.real_name(reference) not in names:
            if reference in names:  # The daemon chose this name.
                return reference
            ids = [item["Id"] for item in items if item.get("Id", "").startswith(reference)]
            if len(ids) == 1:
                return str(ids[0])
        return self.real_name(reference)

    def unmark(self, value: Any) -> Any:
        """Returns JSON without the route's label and suffix."""
        if isinstance(value, str):
            return value.replace(self.suffix, "")
        if isinstance(value, list):
            return [self.unmark(each) for each in value]
        if isinstance(value, dict):
            kept = (key for key in value if not key.startswith(self.label))
            return {self.unmark(key): self.unmark(value[key]) for key in kept}
        return value

    def remove_container(self, container_id: str, with_volumes: bool = False) -> None:
        with suppress(*DAEMON_ERRORS):
            self.api.remove_container(container_id, force=True, v=with_volumes)
        # Under `--rm` the daemon may be removing it already, which refuses us but takes a moment.
        deadline = time.monotonic() + REMOVAL_SECONDS
        with suppress(*DAEMON_ERRORS):
            while self.api.inspect_container(container_id) and time.monotonic() < deadline:
                time.sleep(0.1)

    def remove_all(self, keep_volumes: bool) -> None:
        for container in self.own("container"):
            self.remove_container(container["Id"], with_volumes=not keep_volumes)
        for network in self.own("network"):
            with suppress(*DAEMON_ERRORS):
                self.api.remove_network(network["Id"])
        for volume in self.own("volume"):
            if not keep_volumes or self.is_internal(volume):
                with suppress(*DAEMON_ERRORS):
                    self.api.remove_volume(volume["Name"])

    @property
    def internal_label(self) -> str:
        """The filter puts this on the volumes that stand in for mounts of the user's folders."""
        return f"{self.label}.internal"

    def is_internal(self, item: Json) -> bool:
        return self.internal_label in (item.get("Labels") or {})


def names_of(item: Json) -> list[str]:
    return [name.removeprefix("/") for name in item.get("Names") or [item.get("Name", "")]]
