"""Following symbolic links one at a time, on the host or as the sandbox has them."""

from pathlib import Path

_MOST_LINKS = 40  # the kernel's own limit


def way_to(path: Path, root: Path = Path("/")) -> list[Path]:
    """Returns each link on the way, and then where `path` leads, with `root` in place of `/`."""
    links: list[Path] = []
    reached, rest = Path("/"), list(path.parts)
    while rest:
        name = rest.pop(0)
        step = reached.parent if name == ".." else reached / name
        try:
            target = (root / step.relative_to("/")).readlink()
        except OSError:
            target = None
        if target and len(links) < _MOST_LINKS:
            links.append(step)
            rest[:0] = target.parts
        else:
            reached = step
    return [*links, reached]
