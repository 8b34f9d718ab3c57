"""Following symbolic links one at a time, on the host or as the sandbox has them."""

import os
from pathlib import Path

_MOST_LINKS = 40  # the kernel's own limit


def way_to(path: Path, root: Path = Path("/")) -> list[Path]:
    """Returns each link on the way, and then where `path` leads, with `root` in place of `/`."""
    links: list[Path] = []
    reached, rest = Path("/"), list(path.parts[1:])
    while rest:
        name = rest.pop(0)
        step = reached.parent if name == ".." else reached / name
        file = root / step.relative_to("/")
        if step.name and os.path.islink(file) and len(links) < _MOST_LINKS:  # noqa: PTH114
            links.append(step)
            target = file.readlink()
            reached = Path("/") if target.anchor else reached
            rest[:0] = target.relative_to(target.anchor).parts
        else:
            reached = step
    return [*links, reached]
