"""reStructuredText -> the tree of docutils, with every directive left as it was written.

Sphinx's directives are unknown to docutils, and some of its own read files or fetch URLs.
"""

import re
from functools import cache
from typing import Any

from docutils import frontend, nodes, statemachine, utils
from docutils.parsers.rst import Parser, states

from runthrough.pages.indentation import indent_of

# For these the next line is the argument, and not content, unless it is blank or an option.
_TAKE_ARGUMENT = ("include", "literalinclude", "code-block", "code", "sourcecode")
_OPTION = re.compile(r":([\w-]+):(?:\s+(.*))?$")


class RawDirective(nodes.Element):
    """`line` is that of its name, and `content` the indices of the lines after its options."""

    name: str
    argument: str
    options: dict[str, str]
    content: range


class _KeepsDirectives(states.RSTState):
    nested_sm_cache: list[Any] = []  # noqa: RUF012 (as in the base class, but not shared with it)

    def __init__(self, state_machine: Any, debug: bool = False) -> None:
        super().__init__(state_machine, debug)
        self.nested_sm_kwargs = {"state_classes": _STATES, "initial_state": "Body"}

    def run_directive(self, directive: Any, match: Any, name: str, presets: Any) -> Any:
        return self.unknown_directive(name)

    def unknown_directive(self, name: str) -> Any:
        machine: Any = self.state_machine
        node = RawDirective()
        node.line = machine.abs_line_number()
        rows, _, _, blank_finish = machine.get_first_known_indented(0, strip_indent=False)
        texts = [row.strip() for row in rows]
        node.name, node.argument, node.options = (
            name.lower(),
            texts[0].partition("::")[2].strip(),
            {},
        )
        start = 1
        is_argument = re.fullmatch(r"[^\s:]\S*", "".join(texts[1:2]))
        if not node.argument and node.name in _TAKE_ARGUMENT and is_argument:
            node.argument, start = texts[1], 2
        while start < len(texts) and (option := _OPTION.match(texts[start])):
            value, margin = [option[2] or ""], indent_of(rows[start])
            start += 1
            while start < len(texts) and texts[start] and indent_of(rows[start]) > margin:
                value.append(texts[start])
                start += 1
            node.options[option[1].lower()] = " ".join(value).strip()
        filled = [n for n in range(start, len(texts)) if texts[n]] or [start, start - 1]
        node.content = range(node.line - 1 + filled[0], node.line + filled[-1])
        return [node], blank_finish

    def explicit_construct(self, match: Any) -> Any:
        """Left to itself, docutils gives a comment the line at which it ends."""
        machine: Any = self.state_machine
        line = machine.abs_line_number()
        found, blank_finish = super().explicit_construct(match)  # type: ignore[misc]
        for node in found:
            node.source, node.line = "page", line
        return found, blank_finish

    def doctest(self, match: Any, context: Any, next_state: Any) -> Any:
        """Left to itself, docutils gives a nested `>>>` block the wrong line."""
        machine: Any = self.state_machine
        line = machine.abs_line_number()
        result = super().doctest(match, context, next_state)  # type: ignore[misc]
        self.parent[-1].line = line
        return result

    def inline_text(self, text: str, lineno: int) -> Any:
        """Inline markup is not needed, and takes most of the time."""
        return [nodes.Text(text)], []


_STATES = tuple(type(each.__name__, (_KeepsDirectives, each), {}) for each in states.state_classes)


@cache
def _settings() -> Any:
    settings = frontend.get_default_settings(Parser)
    settings.report_level = settings.halt_level = 5  # faults of markup are Sphinx's to report
    return settings


def parse(lines: list[str]) -> nodes.document:
    """Lines are given one by one, since docutils would also split text at other characters."""
    document = utils.new_document("", _settings())
    machine: Any = states.RSTStateMachine(_STATES, "Body")
    machine.run(statemachine.StringList([x.expandtabs(8).rstrip() for x in lines], ""), document)
    return document
