"""Making containers and networks, and joining them, with every reference kept inside the route."""

from contextlib import suppress

from docker.errors import NotFound

from runthrough.run.docker.calls import Call, Json, respell
from runthrough.run.docker.mounts import Mounts
from runthrough.run.docker.scope import PREDEFINED_NETWORKS, Scope

# Each of these settings may be `container:NAME`.
_SHARED_NAMESPACES = ("NetworkMode", "PidMode", "IpcMode", "Cgroup")


class Creation:
    def __init__(self, scope: Scope, mounts: Mounts) -> None:
        self._scope, self._mounts = scope, mounts

    def container(self, call: Call) -> None:
        config = respell(
            call.json(), "Image", "Labels", "Volumes", "HostConfig", "NetworkingConfig"
        )
        name = call.parameter("name").removeprefix("/")
        call.query["name"] = [self._scope.real_name(name)]
        config["Labels"] = self._scope.labels(config.get("Labels"))
        host = config["HostConfig"] = config.get("HostConfig") or {}
        respell(host, *_SHARED_NAMESPACES, "Links", "VolumesFrom", "Binds", "Mounts")
        self._join_networks(config, name)
        for setting in host.keys() & _SHARED_NAMESPACES:
            host[setting] = self._namespace(host[setting] or "")
        if host.get("PidMode") == "host":  # It could kill the user's processes.
            host["PidMode"] = ""
        host["Links"] = self._links(host.get("Links"))
        host["VolumesFrom"] = [self._first_part(each) for each in host.get("VolumesFrom") or []]
        self._mounts.confine(config)

    def start(self, call: Call) -> None:
        """Old versions of the API take mounts in the body of this call."""
        call.body = {}

    def rename(self, call: Call, container: str) -> None:
        name = call.parameter("name").removeprefix("/")
        call.query["name"] = [self._scope.real_name(name)]
        with suppress(NotFound):
            before = self._scope.api.inspect_container(container)
            call.when_over = lambda: self._follow_rename(before)

    def network(self, call: Call) -> None:
        network = respell(call.json(), "Name", "Labels")
        if network.get("Name") not in PREDEFINED_NETWORKS:  # The daemon refuses those.
            network["Name"] = self._scope.real_name(network.get("Name", ""))
        network["Labels"] = self._scope.labels(network.get("Labels"))
        if source := network.get("ConfigFrom"):
            source["Network"] = self._scope.resolve("network", source.get("Network", ""))

    def connect(self, call: Call, network: str) -> None:
        self.disconnect(call)
        body = call.json()
        name = self._name_of(body["Container"])
        body["EndpointConfig"] = self._endpoint(network, body.get("EndpointConfig"), name)

    def disconnect(self, call: Call) -> None:
        body = respell(call.json(), "Container", "EndpointConfig")
        body["Container"] = self._scope.resolve("container", body.get("Container", ""))

    def build(self, call: Call) -> None:
        call.query["networkmode"] = [self._namespace(self._network(call.parameter("networkmode")))]
        # The builder's own containers have no label, so none may be left behind.
        call.query["forcerm"] = ["1"]

    def commit(self, call: Call) -> None:
        call.query["container"] = [self._scope.resolve("container", call.parameter("container"))]
        # The image would pass the label on to containers that the user makes from it.
        call.query.setdefault("changes", []).append(f"LABEL {self._scope.label}=false")

    def _join_networks(self, config: Json, name: str) -> None:
        host = config["HostConfig"]
        given = (config.get("NetworkingConfig") or {}).get("EndpointsConfig") or {}
        endpoints = {self._network(network): given[network] for network in given}
        mode = host["NetworkMode"] = self._network(host.get("NetworkMode") or "")
        if not endpoints and self._has_dns(mode):
            endpoints[mode] = None
        config["NetworkingConfig"] = {
            "EndpointsConfig": {
                network: self._endpoint(network, endpoint, name)
                for network, endpoint in endpoints.items()
            }
        }

    def _endpoint(self, network: str, given: Json | None, name: str) -> Json:
        """An alias lets other containers find this one by the name that the page gave it."""
        endpoint = given or {}
        endpoint["Links"] = self._links(endpoint.get("Links"))
        endpoint["NetworkID"] = self._scope.resolve("network", endpoint.get("NetworkID") or "")
        if name and self._has_dns(network):
            endpoint["Aliases"] = list(dict.fromkeys([*(endpoint.get("Aliases") or []), name]))
        return endpoint

    def _follow_rename(self, before: Json) -> None:
        """An alias can be changed only by joining the network again."""
        api, container = self._scope.api, before["Id"]
        old, new = self._scope.unmark(before["Name"][1:]), self._name_of(container)
        for network, endpoint in before["NetworkSettings"]["Networks"].items():
            aliases = endpoint.get("Aliases") or []
            if self._has_dns(network) and new != old and new not in aliases:
                addresses = endpoint.get("IPAMConfig") or {}
                links = [each.split(":", 1) for each in endpoint.get("Links") or []]
                api.disconnect_container_from_network(container, network)
                api.connect_container_to_network(
                    container,
                    network,
                    ipv4_address=addresses.get("IPv4Address"),
                    ipv6_address=addresses.get("IPv6Address"),
                    aliases=[new, *(alias for alias in aliases if alias != old)],
                    links=links,
                )

    def _name_of(self, container: str) -> str:
        try:
            return str(self._scope.unmark(self._scope.api.inspect_container(container)["Name"][1:]))
        except NotFound:
            return ""

    def _has_dns(self, network: str) -> bool:
        if network.endswith(self._scope.suffix):
            return True
        return any(network == each["Id"] for each in self._scope.own("network"))

    def _network(self, mode: str) -> str:
        return mode if mode.startswith("container:") else self._scope.resolve("network", mode)

    def _namespace(self, mode: str) -> str:
        kind, _, name = mode.partition(":")
        return (
            f"container:{self._scope.resolve('container', name)}" if kind == "container" else mode
        )

    def _links(self, links: list[str] | None) -> list[str] | None:
        """A link with no alias would be known by the name with the suffix."""
        aliased = (link if ":" in link else f"{link}:{link}" for link in links or [])
        return [self._first_part(link) for link in aliased] or None

    def _first_part(self, text: str) -> str:
        name, colon, rest = text.partition(":")
        return self._scope.resolve("container", name) + colon + rest
