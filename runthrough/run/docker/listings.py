"""Lists, events and prunes, each narrowed to what the route has made."""

import re

from runthrough.run.docker.calls import Call, Json
from runthrough.run.docker.scope import PROJECT_LABEL, Kind, Scope, names_of

# The filters whose values name something, and what that is.
_REFERENCES: dict[str, Kind] = {
    "before": "container",
    "since": "container",
    "container": "container",
    "network": "network",
    "volume": "volume",
}


class Listings:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def containers(self, call: Call) -> None:
        self._translate_filters(call, only_own=True)  # so that `--last` counts only those
        names = _take_name_filter(call)
        call.rewrites.append(lambda items: self._visible("container", items, names))

    def networks(self, call: Call) -> None:
        self._translate_filters(call)
        names = _take_name_filter(call)
        call.rewrites.append(lambda items: self._visible("network", items, names))

    def volumes(self, call: Call) -> None:
        self._translate_filters(call)
        names = _take_name_filter(call)
        call.rewrites.append(
            lambda answer: answer | {"Volumes": self._visible("volume", answer["Volumes"], names)}
        )

    def prune(self, call: Call) -> None:
        """The daemon prunes only what has every label that it is given."""
        self._translate_filters(call, only_own=True)
        call.body = {}  # The daemon would take filters from a form in the body first.

    def network(self, call: Call) -> None:
        """A predefined network has the user's containers on it too."""
        own = {container["Id"] for container in self._scope.own("container")}

        def with_own_members(network: Json) -> Json:
            members = network.get("Containers") or {}
            return network | {"Containers": {key: members[key] for key in members if key in own}}

        call.rewrites.append(with_own_members)

    def disk_usage(self, call: Call) -> None:
        def own_usage(usage: Json) -> Json:
            kinds: dict[Kind, str] = {"container": "Container", "volume": "Volume"}
            for kind, title in kinds.items():
                usage[f"{title}s"] = self._visible(kind, usage.get(f"{title}s"))
                if summary := usage.get(f"{title}Usage"):  # from API 1.52
                    items = self._visible(kind, summary.get("Items"))
                    usage[f"{title}Usage"] = {"TotalCount": len(items), "Items": items}
            return usage

        call.rewrites.append(own_usage)

    def events(self, call: Call) -> None:
        self._translate_filters(call)
        call.rewrites.append(lambda event: event if self._concerns_route(event) else None)

    def _concerns_route(self, event: Json) -> bool:
        """An event of a network or a volume has no labels, so its name decides."""
        actor = event["Actor"]
        attributes = actor.get("Attributes") or {}
        is_named = self._scope.suffix in attributes.get("name", actor["ID"])
        return event["Type"] == "image" or is_named or self._scope.owns(attributes)

    def _translate_filters(self, call: Call, only_own: bool = False) -> None:
        filters = call.filters
        for name, values in filters.items():
            filters[name] = [self._translate(name, value) for value in values]
        if only_own:
            filters.setdefault("label", []).append(self._scope.label_filter)
        call.filters = filters

    def _translate(self, name: str, value: str) -> str:
        if name in ("label", "label!") and value.startswith(f"{PROJECT_LABEL}="):
            return self._scope.real_name(value)
        is_mount_point = name == "volume" and value.startswith("/")
        if name in _REFERENCES and not is_mount_point:
            return self._scope.resolve(_REFERENCES[name], value)
        return value

    def _visible(
        self, kind: Kind, items: list[Json] | None, patterns: list[str] | None = None
    ) -> list[Json]:
        return [
            item
            for item in items or []
            if self._scope.may_see(kind, item) and not self._scope.is_internal(item)
            if not patterns or any(self._matches(kind, item, each) for each in patterns)
        ]

    def _matches(self, kind: Kind, item: Json, pattern: str) -> bool:
        names = self._scope.unmark(names_of(item))
        if kind == "container":
            names += [f"/{name}" for name in names]
        try:
            return any(re.search(pattern, name) for name in names)
        except re.error:  # The daemon, too, takes a faulty pattern to match nothing.
            return False


def _take_name_filter(call: Call) -> list[str]:
    """The daemon would match these patterns against names with the suffix."""
    filters = call.filters
    patterns = filters.pop("name", [])
    call.filters = filters
    return patterns
