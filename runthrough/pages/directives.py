"""Instructions to the tester: HTML comments and front matter."""

import re
from difflib import SequenceMatcher
from typing import NamedTuple

from runthrough.pages.model import Directive, Line, Page
from runthrough.spelling import near_miss, suggestion

METHODS = ("fast_draft", "eagle3", "mtp", "ngram", "ngram+fast_draft", "ngram+eagle3", "ngram+mtp")
SETTINGS = {"method": METHODS, "python": ("shared", "separate")}
PAGE_SETTINGS = ("follows", "setup", "cleanup")  # each names another page


class Syntax(NamedTuple):
    argument: str  # a regular expression for the whole argument
    usage: str
    meaning: str  # in Markdown, for the reference
    needs_block: bool = True


ON_COMMANDS = {
    "skip": Syntax(
        r".+",
        "skip REASON",
        "Skips the block and the output shown for it, and counts the skip. Before shown output "
        "alone, it skips only the comparison",
    ),
    "needs": Syntax(
        r"\S+",
        "needs WHAT",
        "Runs the block only if the machine has `WHAT`: `gpu` (NVIDIA's), a `docker` daemon, "
        "a `bwrap` that may make a sandbox, `windows` (the tester itself runs as a Windows "
        "program), or a program of that name. Otherwise the block is counted as skipped",
    ),
    "timeout": Syntax(
        r"\d{1,6}(\.\d+)?", "timeout SECONDS", "The block's own time limit, in place of `--timeout`"
    ),
    "fails": Syntax(
        r"\d{0,5}",
        "fails [EXIT_CODE]",
        "A command of the block must fail, with that code if one is given",
    ),
    "http-error": Syntax(
        r"[45]\d\d",
        "http-error STATUS",
        "A request of the block must get this status, from 400 to 599. The client may fail on it",
    ),
    "stop-servers": Syntax(
        r"",
        "stop-servers",
        "Before this block, the reader presses Ctrl+C in each server's terminal. Detached "
        "containers and background jobs go on",
    ),
    "not-a-server": Syntax(
        r"",
        "not-a-server",
        "The block listens on a port but ends by itself, as a test suite may. The runner waits "
        "for it to end, instead of leaving it running as a server",
    ),
    "baseline": Syntax(
        r".*",
        "baseline",
        "The server that this block starts is meant to have no drafter. The route fails if it "
        "has one",
    ),
    "alternative": Syntax(
        r"[\w-]*",
        "alternative [CHOICE]",
        "The reader takes only one of the blocks that have this directive, so each gets its own "
        "route. Above a heading, it marks the whole section. If a section has several choices, "
        "give each a name",
    ),
    "in-order": Syntax(
        r"",
        "in-order",
        "The tabs or sections around this block are steps to take in order, though they look like "
        "alternatives",
    ),
    "copy": Syntax(
        r"\S+",
        "copy FOLDER",
        "Copies the contents of `FOLDER` into the current folder before this block runs. The path "
        "is relative to the page, and files that Git ignores are left out",
    ),
    "file": Syntax(
        r"\S+",
        "file NAME",
        "The block, in any language, is saved as `NAME` and not run. Use it where the page says "
        '"save this as"',
    ),
}
ON_OUTPUT = {
    "output": Syntax(
        r"",
        "output",
        "This block is the output of the command before it, whatever its language or the words "
        "that lead to it",
    ),
    "varies": Syntax(
        r".+",
        "varies NAME...",
        "These JSON keys, at any depth, may have any value of the same type. With `numbers`, any "
        "number matches any other. With `numbered-rows`, the rows of a table whose first column "
        "is a number match any such rows, however many",
    ),
}
_RULES_AND_REASON = r"[\w,-]+:?\s+\S.*"
FOR_CHECK = {
    "ignore": Syntax(
        _RULES_AND_REASON,
        "ignore RULE[,RULE] REASON",
        "Silences these rules for the next block or paragraph",
        needs_block=False,
    ),
    "ignore-page": Syntax(
        _RULES_AND_REASON,
        "ignore-page RULE[,RULE] REASON",
        "Silences these rules for the whole page",
        needs_block=False,
    ),
}
DIRECTIVES = ON_COMMANDS | ON_OUTPUT | FOR_CHECK

_COMMENT = re.compile(
    r"[-\s]*((?:run )?[\w-]+?)(\s*[:=;.]\s*|\s+)([^\s:]*):?\s*(.*?)(?: -+)?", re.I
)
_IN_TEXT = re.compile(r"(`+).*?\1|<!--(.*?)-->", re.DOTALL)


def _is_meant_for_us(word: str) -> bool:
    word = word.lower().replace("-", "")
    return word.startswith("runthr") or SequenceMatcher(None, word, "runthrough").ratio() > 0.8


def _directive_in(comment: str) -> re.Match[str] | None:
    """Without its colon it may be a remark about Runthrough, unless a directive's name follows."""
    match = _COMMENT.fullmatch(" ".join(comment[:2000].split()))
    if match is None or not _is_meant_for_us(match[1]):
        return None
    return match if ":" in match[2] or near_miss(match[3], DIRECTIVES) else None


def find_stray_directives(page: Page) -> None:
    """One that shares its line with text would be passed over, so it is a problem of the page."""
    texts = [(prose.text, prose.line) for prose in page.prose]
    for text, first in texts + [(section.title, section.line) for section in page.sections]:
        for found in _IN_TEXT.finditer(text) if "<!--" in text else ():
            if found[2] and _directive_in(found[2]):
                span = page.span_of_line(first + text.count("\n", 0, found.start()))
                page.problems.append(Line.at(span, "a directive must start its line"))


def read_directive(comment: str, line: Line, page: Page) -> Directive | None:
    """The directive in an HTML comment. One that is malformed becomes a problem of the page."""
    match = _directive_in(comment)
    if match is None:
        return None
    name, argument = match[3].lower(), match[4]
    if match[1].lower() != "runthrough" or ":" not in match[2]:
        problem = f"a directive starts with `runthrough:`, not `{match[1]}{match[2].strip()}`"
    elif name not in DIRECTIVES:
        problem = f"unknown directive `{name}`; {suggestion(name, DIRECTIVES)}"
    elif not re.fullmatch(DIRECTIVES[name].argument, argument):
        problem = f"write this directive as `runthrough: {DIRECTIVES[name].usage}`"
    else:
        return Directive(name, argument, line.number, line.span)
    page.problems.append(Line.at(line.span, problem))
    return None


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
        elif key and _is_meant_for_us(key[1]):
            problem = f"settings stand under `runthrough:`, not `{key[1]}:`"
            page.problems.append(Line.at(page.span_of_line(number), problem))
    return end + 1


def read_settings(page: Page, text: str, line: int) -> None:
    """Fills in `page.settings` from YAML that stands at this line."""
    page.problems += [Line.at(page.span_of_line(line), each) for each in _read_settings(page, text)]


def _read_settings(page: Page, text: str) -> list[str]:
    import yaml  # slow to import, and most pages have no settings

    try:
        document = yaml.safe_load(text)
    except (yaml.YAMLError, RecursionError, ValueError):
        return ["the front matter is not valid YAML"]
    settings = document.get("runthrough") if isinstance(document, dict) else None
    if not isinstance(settings, dict):
        return ["`runthrough` in the front matter must be a mapping, such as `{method: mtp}`"]
    page.settings = settings
    known = [*SETTINGS, *PAGE_SETTINGS, "strict"]
    unknown = (key for key in settings if key not in known)
    problems = [f"unknown setting `{key}`; {suggestion(str(key), known)}" for key in unknown]
    for key in PAGE_SETTINGS:
        if not isinstance(settings.get(key, ""), str):
            problems.append(f"`{key}` must be the path of a page")
    if not isinstance(settings.get("strict", False), bool):
        problems.append("`strict` must be true or false")
    for key, choices in SETTINGS.items():
        if key in settings and settings[key] not in choices:
            problems.append(f"unknown {key}; {suggestion(str(settings[key] or ''), choices)}")
    return problems
