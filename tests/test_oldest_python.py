"""What Debian 12's Python 3.11.2 gets wrong, and a later 3.11 would not show."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_no_pattern_repeats_a_group_possessively():
    """3.11.2 can match `(?:a|b)*+` wrongly. `(?>(?:a|b)*)` means the same, and works."""
    found = [
        f"{path}:{number}"
        for folder in (ROOT / "runthrough", ROOT / "engine" / "specserve")
        for path in folder.rglob("*.py")
        for number, line in enumerate(path.read_text("utf-8").splitlines(), 1)
        if re.search(r"(?<!\\)\)(?:[*+?]|\{[\d,]+\})\+", line)
    ]
    assert not found
