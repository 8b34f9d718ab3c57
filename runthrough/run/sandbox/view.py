"""Where the files that a sandboxed page names are."""

import os
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

from runthrough.run.isolation.view import Layers, View
from runthrough.run.sandbox.links import way_to
from runthrough.run.sandbox.mounts import layer_at, lower_links


class SandboxView(View):
    def __init__(
        self, root: Path, hidden: list[Path], init_pid: int, mounter: subprocess.Popen[bytes]
    ) -> None:
        super().__init__(root)
        self.hidden = hidden
        self._inside = Path(f"/proc/{init_pid}/root")
        self._mounter = mounter
        self._shared: set[Path] = set()  # the layers into which a container may write
        self._lock = threading.Lock()

    def refresh(self) -> None:
        assert self._mounter.stdin and self._mounter.stdout
        with self._lock, suppress(OSError, ValueError):  # the sandbox may have ended
            for layer in self._shared.copy():
                self._mounter.stdin.write(f"{layer.name}\n".encode())
                self._mounter.stdout.readline()

    def resolve(self, path: Path) -> Path:
        return way_to(path, self._inside)[-1]

    def locate(self, path: Path) -> Path:
        path = self.resolve(path)
        return path if self._is_own(path) else self._inside / path.relative_to("/")

    def locate_for_writing(self, path: Path) -> Path:
        return self.locate(path)

    def _layers_outside(self, path: Path, writable: bool) -> Layers:
        """Shares the sandbox's upper layer, so the page and a container see each other's files."""
        inside = self.locate(path)
        place = next(each for each in (path, *path.parents) if self._layer(each).is_dir())
        layer, rest = self._layer(place), path.relative_to(place)
        upper = layer / "upper" / rest
        sources = [link.readlink() for link in lower_links(layer)]
        if sources and writable:
            self._shared.add(layer)
        if not sources and place not in self.hidden and inside.exists() and not upper.exists():
            sources = [place]  # it is shown read-only
        lower = tuple(each / rest for each in sources if inside.exists() and (each / rest).exists())
        # The overlay does not notice a file that is put under it, so it must make the layer itself.
        with suppress(OSError):
            if not inside.exists():
                inside.mkdir(parents=True)
            elif writable:
                os.utime(inside)
        if upper.is_file():
            return Layers(upper)
        return Layers(upper, lower) if upper.is_dir() else self._layer_over(path, lower, writable)

    def _layer(self, place: Path) -> Path:
        return layer_at(self.layers, place)
