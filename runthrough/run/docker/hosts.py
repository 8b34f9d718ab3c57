"""Tells a container where it reaches a server that the runner has on this machine."""

from collections.abc import Callable
from contextlib import suppress

import psutil
from docker.errors import NotFound

from runthrough.run.docker.calls import Call, respell
from runthrough.run.docker.daemon import Daemon

LOOPBACK = "127.0.0.1"

# It takes the address and the interface at which to listen, and returns variables that name them.
Variables = Callable[[str, str], dict[str, str]]


def add_variables(daemon: Daemon, variables: Variables | None, call: Call) -> None:
    """Adds them to a container that is about to be made. They overrule the page's own."""
    if variables is None:
        return
    config = respell(call.json(), "Env")
    added: dict[str, str] = {}
    if not daemon.shares_our_kernel:  # Docker Desktop leads this name to the host's loopback.
        local = variables(LOOPBACK, "")
        added = {name: local[name].replace(LOOPBACK, "host.docker.internal") for name in local}
    else:
        with suppress(NotFound):  # The daemon will say what is missing.
            added = variables(*_host_for(daemon, config["HostConfig"]["NetworkMode"]))
    own = [each for each in config.get("Env") or [] if each.partition("=")[0] not in added]
    config["Env"] = own + [f"{name}={value}" for name, value in added.items()]


def _host_for(daemon: Daemon, mode: str) -> tuple[str, str]:
    """Returns the host's end of the container's bridge. Without a bridge, it is loopback."""
    if mode.startswith("container:"):
        other = daemon.api.inspect_container(mode.removeprefix("container:"))
        return _host_for(daemon, other["HostConfig"]["NetworkMode"])
    network = daemon.api.inspect_network("bridge" if mode in ("", "default") else mode)
    if network["Driver"] == "bridge":
        named = (network.get("Options") or {}).get("com.docker.network.bridge.name")
        interface = named or f"br-{network['Id'][:12]}"
        for address in psutil.net_if_addrs().get(interface, ()):
            if address.family.name == "AF_INET":
                return address.address, interface
    return LOOPBACK, ""
