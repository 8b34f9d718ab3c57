"""Gives a process a network of its own, so that routes can use the same port at the same time."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from runthrough.run.isolation.workspace import find_program
from runthrough.run.results import NeedsMachineNetwork
from runthrough.run.sandbox import mounts

INSTALL = "sudo apt-get install slirp4netns"

_NEW_NETWORK = 0x40000000
_RESOLVER = "10.0.2.3"  # slirp4netns passes on what is sent here to the machine's name server.
# The relay must be started from the machine's network, but may attach only once the new one exists.
_WAIT_THEN_RUN = ["sh", "-c", 'read -r _ && exec "$@"', "sh"]


@contextmanager
def own_network() -> Iterator[None]:
    """Moves this process for good. It reaches what the machine does, except the machine's loopback.

    Raises NeedsMachineNetwork where that cannot be done.
    """
    if sys.platform != "linux":
        raise NeedsMachineNetwork("only Linux can give each a network of its own")
    if not (program := find_program("slirp4netns")):
        raise NeedsMachineNetwork(f"slirp4netns is not installed: {INSTALL}")
    options = ["--configure", "--disable-host-loopback", "--exit-fd=0", "--ready-fd=1"]
    relay = subprocess.Popen(
        [*_WAIT_THEN_RUN, program, *options, "--mtu=65520", str(os.getpid()), "tap0"],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # Ctrl-C must not cut off a route that is still clearing up.
    )
    assert relay.stdin and relay.stdout
    with relay, tempfile.NamedTemporaryFile() as scratch:
        try:
            mounts.enter_namespaces(_NEW_NETWORK, os.getuid(), os.getgid())
            _use_the_relays_resolver(Path(scratch.name))
        except OSError as error:
            raise NeedsMachineNetwork(f"no network could be made for them: {error}") from error
        relay.stdin.write(b"\n")
        if not relay.stdout.read(1):
            raise NeedsMachineNetwork("slirp4netns did not start; it needs access to /dev/net/tun")
        yield


def _use_the_relays_resolver(scratch: Path) -> None:
    """The machine's own name server may be on its loopback, as Ubuntu's is."""
    settings = Path("/etc/resolv.conf")
    others = re.sub(rb"(?m)^nameserver\b.*\n?", b"", settings.read_bytes())
    scratch.write_bytes(f"nameserver {_RESOLVER}\n".encode() + others)
    scratch.chmod(0o644)
    mounts.bind(scratch, settings)
