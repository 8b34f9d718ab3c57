"""Where the files that a page names are, for the runner and for the Docker daemon."""

import shutil
from pathlib import Path
from typing import NamedTuple


class Layers(NamedTuple):
    """The folders of the host that make up one path of the page's."""

    upper: Path  # the route's own, which takes every write
    lower: tuple[Path, ...] = ()  # the user's, topmost first, which must never change


class View:
    """The page sees the host as it is. The sandbox has a view of its own."""

    def __init__(self, root: Path) -> None:
        self.hidden: list[Path] = []  # folders of the host that the page must not see
        self.own = [root]  # folders of the host that the page may change
        self.layers = root / "layers"

    def resolve(self, path: Path) -> Path:
        """Follows the links in a path as the page would."""
        return path.resolve()

    def locate(self, path: Path) -> Path:
        """Returns a path at which the runner can read what the page calls `path`."""
        return path

    def locate_for_writing(self, path: Path) -> Path:
        """Locates the path, but refuses one at which a write would change the user's files."""
        if not self._is_own(path.resolve()):
            raise OSError(f"{path} is outside the route's folders")
        return path

    def refresh(self) -> None:
        """Lets the page see what containers have written since it last looked."""

    def layers_of(self, path: Path, writable: bool) -> Layers:
        """Finds the source of a mount. Outside the route, a missing one becomes an empty folder.

        If it is to be `writable`, the upper layer is made, and for a file it is a copy.
        """
        path = self.resolve(path)
        return Layers(path) if self._is_own(path) else self._layers_outside(path, writable)

    def _is_own(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self.own))

    def _layers_outside(self, path: Path, writable: bool) -> Layers:
        return self._layer_over(path, (path,) if path.exists() else (), writable)

    def _layer_over(self, path: Path, lower: tuple[Path, ...], writable: bool) -> Layers:
        """Gives the path an upper layer that only containers see."""
        upper = self.layers / "mounts" / path.relative_to(path.anchor)
        if lower and not writable:
            return Layers(upper, lower)
        upper.parent.mkdir(parents=True, exist_ok=True)
        if lower and lower[0].is_file():
            return Layers(upper if upper.exists() else Path(shutil.copy2(lower[0], upper)))
        upper.mkdir(exist_ok=True)
        if lower:
            shutil.copymode(lower[0], upper)
        return Layers(upper, lower)
