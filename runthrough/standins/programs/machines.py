"""Where a stand-in's program runs: the paths, variables and ports that it sees there."""

import os
from pathlib import Path

from runthrough.pages.spans import Line
from runthrough.programs.description import Catalog
from runthrough.programs.models import Model
from runthrough.running.wine.paths import Drives
from runthrough.standins.notes import settings
from runthrough.standins.programs.errors import Refusal
from runthrough.standins.programs.models import model_in

LOOPBACK = ("localhost", "127.0.0.1", "0.0.0.0", "::1")


class Host:
    """The reader's own machine."""

    @property
    def catalog(self) -> Catalog:
        return settings().catalog

    def has(self, path: str) -> bool:
        return self.find(path).exists()

    def model_at(self, path: str) -> Model | None:
        return model_in(self.find(path))

    def text_of(self, path: str) -> list[Line] | None:
        text = self.find(path).read_text("utf-8-sig", "replace")
        return [Line(*each) for each in enumerate(text.splitlines(), start=1)]

    def absolute(self, written: str, start: str = "") -> str:
        """A relative path begins at `start`, or else at the working folder."""
        folder = Path(start) if start else Path.cwd()
        if drives := settings().drives:
            path = Drives(drives).to_linux(written, folder)
            is_mapped = any(written.startswith(f"{root}/") for root in drives.values())
            if path is None:
                raise Refusal(f"the drive of {written} does not exist")
            written = written.replace("\\", "/") if is_mapped else str(path)
        return os.path.normpath(folder / written)

    def find(self, written: str) -> Path:
        return Path(self.absolute(written))

    def writable(self, written: str) -> Path:
        return self.find(written)

    def variable(self, name: str) -> str | None:
        return os.environ.get(name) or None

    def about(self, written: str) -> str:
        """The path, for a message."""
        return written

    def ports_for(self, port: int, address: str | None) -> list[int]:
        """Where the reader reaches a server that listens on this port and address."""
        return [port]

    def port_reached(self, port: int) -> int:
        """Where a request from here to `localhost` at this port arrives."""
        return port

    def check_device(self, device: str) -> None:
        pass

    def is_listening(self, ports: dict[int, int]) -> None:
        """Called by a server, with the port at which each of its own can be reached."""
