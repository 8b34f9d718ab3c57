"""Windows' `where [/q] NAME...`, which in Wine 8 finds nothing and always succeeds.

The first argument is JSON: each folder to search, as Windows names it and as Linux does.
"""

import json
import sys
from fnmatch import fnmatchcase
from pathlib import Path

_ENDINGS = ("", ".com", ".exe", ".bat", ".cmd")


def main(folders: dict[str, str], arguments: list[str]) -> int:
    is_quiet = "/q" in arguments
    status = 0
    for name in (word for word in arguments if not word.startswith("/")):
        found = [
            folder.rstrip("\\") + "\\" + file.name
            for folder, here in folders.items()
            for file in sorted(Path(here).glob("*"))
            if any(fnmatchcase(file.name.lower(), name + end) for end in _ENDINGS)
            and file.is_file()
        ]
        status |= not found
        if found and not is_quiet:
            print(*found, sep="\n")
        elif not is_quiet:
            print("INFO: Could not find files for the given pattern(s).", file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main(json.loads(sys.argv[1]), [word.lower() for word in sys.argv[2:]]))
