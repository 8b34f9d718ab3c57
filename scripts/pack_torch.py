"""Writes this environment's torch and CUDA libraries to standard output, as a tar archive.

The archive unpacks at the root of the engine's image, into its environment.
"""

import re
import sys
import sysconfig
import tarfile
from importlib.metadata import distributions
from pathlib import Path

LARGE_PACKAGES = re.compile(r"torch|triton|nvidia[-_].*|cuda[-_].*")
DESTINATION = f"opt/venv/lib/python{sysconfig.get_python_version()}/site-packages"


def top_level_names() -> set[str]:
    """Whole folders are taken, since a package's list of files leaves out the bytecode."""
    packages = (each for each in distributions() if LARGE_PACKAGES.fullmatch(each.name))
    return {file.parts[0] for package in packages for file in package.files or []} - {".."}


def readable_by_all(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = "root"
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    return member


def main() -> None:
    packages = Path(sysconfig.get_path("platlib"))
    with tarfile.open(fileobj=sys.stdout.buffer, mode="w|", dereference=True) as archive:
        for name in sorted(top_level_names()):
            archive.add(packages / name, f"{DESTINATION}/{name}", filter=readable_by_all)


if __name__ == "__main__":
    main()
