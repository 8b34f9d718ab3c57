"""Windows paths, as the Linux programs behind the bridge need them."""

import re
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath

# What may stand before a path in one argument: `--out=`, `file=@`, `type=bind,source=`.
_LEAD = r"(?P<lead>(?:[\w,=-]*=)?@?)"
_ABSOLUTE = re.compile(_LEAD + r"(?P<path>[A-Za-z]:[\\/][^:,\"]*)(?P<rest>(?:[:,].*)?)")
_RELATIVE = re.compile(_LEAD + r"(?P<path>[\w.~ /-]+(?:\\[\w.~ /-]*)+)(?P<rest>(?::/.*)?)")


class Drives:
    def __init__(self, roots: Mapping[str, Path]) -> None:
        self._roots = roots  # by drive, such as "c:"

    def to_windows(self, path: Path) -> str:
        drive, root = next(item for item in self._roots.items() if path.is_relative_to(item[1]))
        return str(PureWindowsPath(f"{drive}\\", path.relative_to(root)))

    def to_linux(self, text: str, folder: Path) -> Path | None:
        """Returns the path on this machine, or None if its drive does not exist."""
        path = PureWindowsPath(text)
        if not path.anchor:
            return _ignoring_case(folder, path.parts)
        root = self._roots.get(path.drive.lower() or "c:")
        return _ignoring_case(root, path.parts[1:]) if root else None

    def map_argument(self, argument: str, folder: Path) -> str:
        """Maps an argument that is a path. JSON and code keep their backslashes."""
        match = _ABSOLUTE.fullmatch(argument) or _RELATIVE.fullmatch(argument)
        path = self.to_linux(match["path"], folder) if match else None
        if match is None or path is None:
            return argument
        text = str(path)
        if match.re is _RELATIVE:
            text = "./" * match["path"].startswith(".\\") + str(path.relative_to(folder))
        return match["lead"] + text + "/" * match["path"].endswith(("\\", "/")) + match["rest"]


def _ignoring_case(start: Path, parts: tuple[str, ...]) -> Path:
    for part in parts:
        if start.is_dir() and not (start / part).exists():
            names = (entry.name for entry in start.iterdir())
            part = next((name for name in names if name.lower() == part.lower()), part)
        start /= part
    return start
