"""The page's settings, which stand under `runthrough` in its front matter."""

import re
from collections.abc import Iterator
from typing import Any

from runthrough.pages.directives import resembles_our_name
from runthrough.pages.model import Page
from runthrough.spelling import suggestion

_DRAFTERS = ("fast_draft", "eagle3", "mtp", "dflash")
METHODS = (*_DRAFTERS, "ngram", *(f"ngram+{each}" for each in _DRAFTERS))
CHOICES = {"method": METHODS, "python": ("shared", "separate")}
OTHER_PAGES = ("follows", "setup", "cleanup")
SETTINGS = (*CHOICES, *OTHER_PAGES, "strict")


def read_front_matter(page: Page) -> int:
    """Fills in `page.settings`, and returns the number of lines that the front matter takes."""
    lines = page.lines
    if len(lines) < 3 or lines[0].rstrip() != "---" or not re.match(r"[\w\"' -]+:|#", lines[1]):
        return 0
    end = next((n for n in range(1, len(lines)) if lines[n].rstrip() in ("---", "...")), None)
    if end is None or any(line.startswith(("```", "~~~")) for line in lines[:end]):
        return 0
    for number, line in enumerate(lines[:end], 1):
        key = re.match(r"""["']?([\w.-][\w. -]*?)["']? *:""", line[:100])
        if key and key[1] == "runthrough":
            read_settings(page, "\n".join(lines[1:end]), number)
        elif key and resembles_our_name(key[1]):
            problem = f"settings stand under `runthrough:`, not `{key[1]}:`"
            page.add_problem(page.span_of_line(number), problem)
    return end + 1


def read_settings(page: Page, text: str, line: int) -> None:
    """Fills in `page.settings` from YAML that stands at this line."""
    import yaml  # slow to import, and most pages have no settings

    span = page.span_of_line(line)
    try:
        document = yaml.safe_load(text)
    except (yaml.YAMLError, RecursionError, ValueError):
        page.add_problem(span, "the front matter is not valid YAML")
        return
    settings = document.get("runthrough") if isinstance(document, dict) else None
    if not isinstance(settings, dict):
        problem = "`runthrough` in the front matter must be a mapping, such as `{method: mtp}`"
        page.add_problem(span, problem)
        return
    page.settings = settings
    for problem in _problems_in(settings):
        page.add_problem(span, problem)


def _problems_in(settings: dict[Any, Any]) -> Iterator[str]:
    for key, value in settings.items():
        if key not in SETTINGS:
            yield f"unknown setting `{key}`; {suggestion(str(key), SETTINGS)}"
        elif key in CHOICES and value not in CHOICES[key]:
            yield f"unknown {key}; {suggestion(str(value or ''), CHOICES[key])}"
        elif key in OTHER_PAGES and not isinstance(value, str):
            yield f"`{key}` must be the path of a page"
        elif key == "strict" and not isinstance(value, bool):
            yield "`strict` must be true or false"
