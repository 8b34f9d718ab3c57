"""These helpers word the lines that several reports share."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from runthrough.findings import Unanswered
from runthrough.programs.messages import code

# These are the control characters, and the marks that reverse the direction of text.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(line: str) -> str:
    """Keeps a user's text from moving the cursor, or from starting a line in a CI log."""
    return _UNPRINTABLE.sub("\ufffd", line.replace("\t", " "))


def counted(count: int, noun: str) -> str:
    """Returns words such as "1 page" or "2 pages"."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def not_asked_lines(not_asked: Iterable[Unanswered]) -> Iterator[str]:
    """Yields one line for each subject and reason, with the first place that names the subject."""
    groups = defaultdict(list)
    for each in not_asked:
        groups[each.subject, each.reason].append(each)
    for first, *others in groups.values():
        more = f" (and {len(others)} more)" if others else ""
        place = f"{first.path}:{first.line}{more}"
        yield printable(f"{place}: not asked: {code(first.subject)}: {first.reason}")
