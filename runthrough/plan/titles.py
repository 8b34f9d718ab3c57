"""Which of a run of sibling titles offer alternatives, judged by their words alone."""

import re
from collections.abc import Hashable, Iterable, Iterator

NUMBERED = re.compile(
    r"\W*(?:[\d.]+ )?(?:(option|method|alternative|approach|variant|way|choice)"
    r"(?:\s*#?\d+|\s+(?:[a-z]|one|two|three|four|i{2,3}))\b"
    r"|(?:方式|方法|选项)\s*[\d一二三四])",
    re.IGNORECASE,
)
_FIRST = re.compile(r"\D*\b(?:1|a|one)\b", re.IGNORECASE)
_BY_MEANS = re.compile(
    r"((?:\w+ ){0,3})(?:with|without|using|via|from|in|on) (?:an? |the )?"
    r"(?:pip|uv|conda|pypi|docker|podman|source|homebrew|bare.?metal"
    r"|(?:pre-?built )?(?:binar|wheel))\w*(?: (?:image|container|host|package|code))?"
    r"(?: \(.*\))?",
    re.IGNORECASE,
)
# Titles that name different means are alternatives only if they name the same end.
_ENDS = re.compile(r"(install|build|compil|set|get|download)|(run|deploy|start|launch|serv)")
_STARTS_WITH_OR = re.compile(
    r"\W*(?:alternatively\b|(?:or|alternative) ?(?:[^\w\s#]|$)"
    r"|or (?:us|with|via|from|in|on|if|you|just|run|build|download|start|deploy|serve|launch)"
    r"|alternative (?:way|method|approach|option|install|setup|deploy)(?!\w*s\b| ?#?\d))",
    re.IGNORECASE,
)
_HARDWARE = re.compile(
    r"(?:\ban? )?(?:\b(?:[cgntxh]pus?|nvidia|amd|intel|apple silicon|cuda|rocm|gaudi|xeon"
    r"|ascend|vulkan|only)\b[ /()-]*)+"
)


def alternative_sets(titles: Iterable[str]) -> Iterator[Hashable]:
    """Yields for each title a key that its alternatives share."""
    key, kind = 0, None
    for number, title in enumerate(titles):
        before, kind = kind, _kind(title := title[:200].rstrip(":"))
        if kind == "numbered":
            goes_on = before is not None and not _FIRST.match(title)
        elif isinstance(kind, tuple) and isinstance(before, tuple) and kind[0] == before[0]:
            goes_on = kind == before or (kind[0] == "means" and "" in (kind[1], before[1]))
        else:
            goes_on = kind == "or" and number > 0
        key = key if goes_on else number
        yield key


def _kind(title: str) -> Hashable:
    """Returns what a title offers, and what else it says."""
    if NUMBERED.match(title):
        return "numbered"
    if means := _BY_MEANS.fullmatch(title):
        end = _ENDS.match(said := means[1].lower())
        return "means", end.lastindex if end else said
    if _STARTS_WITH_OR.match(title):
        return "or"
    rest, count = _HARDWARE.subn("_", title.lower())
    return ("hardware", rest) if count else None
