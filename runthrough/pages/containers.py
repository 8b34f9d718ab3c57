"""Tabs, dropdowns and admonitions, and the forms that MkDocs, MyST and HTML give them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from runthrough.pages.files import PageError
from runthrough.pages.model import Line, Page, Tab

MAX_NESTING = 32

_INDENTED = re.compile(r"""(===|\?\?\?|!!!)([+!]*)\s[\w -]*+(?:"(.*)")?$""")
_FENCED = re.compile(r"(:{3,}|`{3,}|~{3,})\s*\{([\w-]+)\}\s*(.*)")
_NAMED = re.compile(r"(/{3,}|:{3,})\s*([\w-]++)(?!\.\w)\s*\|?\s*(.*)")
_SUMMARY = re.compile(r"<summary[^<>]*>(.*?)(?:</summary>|$)", re.IGNORECASE)
_OPTION = re.compile(r":[\w-]+:(\s|$)")
_MARKUP = re.compile(r"<[^<>]*>|:[a-z]+-[\w-]+:|[*`]")
_TAB_NAMES = ("tab", "tab-item", "group-tab")
_DROPDOWN_NAMES = ("dropdown", "details")
CODE_DIRECTIVES = ("code-block", "code", "sourcecode", "code-cell")
CODE_GROUP = "code-group"  # each of its blocks is a tab


class _Open(Struct):
    closer: str  # "" when a line that is indented no further closes it
    indent: int
    tab: Tab | None
    name: str
    last_tab: Tab | None = None  # of those that it holds

    def ends_at(self, name: str) -> bool:
        """Whether it was left unclosed, given that one of this name opens with the same marker.

        A tab ends where its neighbour begins. The `::: name` of mkdocstrings is never closed.
        """
        if self.tab:
            return name in (_DROPDOWN_NAMES if self.tab.is_dropdown else _TAB_NAMES)
        holds_others = _holds_markdown(self.name) or self.name in ("tabs", CODE_GROUP)
        return name == self.name or not holds_others


class Containers:
    """The containers open at the line being read."""

    def __init__(self, page: Page) -> None:
        self.page = page
        self.stack: list[_Open] = []
        self.tabs: tuple[Tab, ...] = ()
        self.previous: Tab | None = None  # just closed, so a tab that opens now is its neighbour

    def dedent(self, indent: int) -> bool:
        """Closes what an unindented line ends, and says whether there was any."""
        closed = False
        while self.stack and not self.stack[-1].closer and indent <= self.stack[-1].indent:
            self.close()
            closed = True
        return closed

    def read(self, text: str, indent: int, line: Line) -> bool:
        """Takes a stripped line if it opens or closes a container."""
        if text[0] == "<":
            return self._read_html(text, indent, line)
        if text[0] in ":/`~" and len(text) >= 3 and not text.strip(text[0]):
            return self._close_fenced(text)
        if text[0] == ":" and self.stack and _OPTION.match(text):
            return True
        if match := _INDENTED.match(text):
            if "!" in match[2]:
                self.previous = None
            name = {"===": "tab", "???": "dropdown", "!!!": "note"}[match[1]]
            self.open("", name, match[3] or "", line, indent)
            return True
        match = _FENCED.match(text) or _NAMED.match(text)
        if match is None or (text[0] in "`~" and not _holds_markdown(match[2])):
            return False
        if self.stack and self.stack[-1].closer == match[1] and self.stack[-1].ends_at(match[2]):
            self.close()
        self.open(match[1], match[2], match[3], line, indent)
        return True

    @property
    def margin(self) -> int | None:
        """The column at which text starts here. Inside JSX, any indentation is allowed."""
        if not self.stack:
            return 0
        innermost = self.stack[-1]
        if not innermost.closer:
            return innermost.indent + 4
        return innermost.indent if innermost.indent >= 0 else None

    def _read_html(self, text: str, indent: int, line: Line) -> bool:
        lowered = text.lower()
        summary = _SUMMARY.search(text)
        if lowered.startswith("<details") and "</details>" not in lowered:
            self.open("</details>", "details", summary[1] if summary else "", line, indent)
        elif summary and self.tabs and self.stack[-1].tab is self.page.tabs[-1]:
            unlabelled = self.stack[-1].tab
            assert unlabelled is not None
            tab = _tab(summary[1], line, unlabelled.group, is_dropdown=True)
            self.stack[-1].tab = self.page.tabs[-1] = tab
            self._refresh()
        elif lowered.startswith("</details>"):
            self.close_through("</details>")
        else:
            return False
        return True

    def _close_fenced(self, text: str) -> bool:
        if self.close_through(text):
            return True
        if text[0] in "`~":
            return False
        if self.stack and self.stack[-1].closer[:1] == text[0]:
            self.close()
        return True

    def close_through(self, closer: str) -> bool:
        if all(container.closer != closer for container in self.stack):
            return False
        while self.close().closer != closer:
            pass
        return True

    @property
    def makes_tabs_of_blocks(self) -> bool:
        return bool(self.stack) and self.stack[-1].name == CODE_GROUP

    @contextmanager
    def own_tab(self, title: str, language: str, line: Line) -> Iterator[None]:
        """Around a block, which is a tab if it stands in a group of code."""
        is_tab = self.makes_tabs_of_blocks
        if is_tab:
            place = f" (line {line.number})" if self.stack[-1].last_tab else ""
            self.open("", "tab", title or language + place, line)
        yield
        if is_tab:
            self.close()

    def open(self, closer: str, name: str, label: str, line: Line, indent: int = -1) -> None:
        if len(self.stack) >= MAX_NESTING:
            raise PageError(
                f"{self.page.path}:{line.number}: tabs and dropdowns nest over {MAX_NESTING} deep"
            )
        tab = None
        if _is_tab(name):
            is_dropdown = name in _DROPDOWN_NAMES
            is_grouped = self.stack and self.stack[-1].name in ("tab-set", CODE_GROUP)
            previous = self.previous or (self.stack[-1].last_tab if is_grouped else None)
            joins = previous is not None and previous.is_dropdown == is_dropdown
            group = previous.group if previous and joins else len(self.page.tabs)
            tab = _tab(label, line, group, is_dropdown)
            self.page.tabs.append(tab)
            if is_grouped:
                self.stack[-1].last_tab = tab
        self.stack.append(_Open(closer, indent, tab, name))
        self.previous = None
        self._refresh()

    def close(self) -> _Open:
        closed = self.stack.pop()
        self.previous = closed.tab
        self._refresh()
        return closed

    def _refresh(self) -> None:
        self.tabs = tuple(container.tab for container in self.stack if container.tab)


def _tab(label: str, line: Line, group: int, is_dropdown: bool) -> Tab:
    return Tab(plain_label(label), line.number, group, is_dropdown, line.span_of(label))


def _holds_markdown(name: str) -> bool:
    notes = ("note", "tip", "warning", "important", "caution", "hint", "admonition", "tab-set")
    return name in notes or _is_tab(name)


def _is_tab(name: str) -> bool:
    return name in _TAB_NAMES or name in _DROPDOWN_NAMES


def plain_label(label: str) -> str:
    """A label without its emphasis, tags and icons."""
    return _MARKUP.sub("", label).strip()
