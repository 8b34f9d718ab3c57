"""The changes to a page's commands that let them run on stand-ins, on a CPU."""

import re
from collections import defaultdict
from collections.abc import Iterable

from runthrough.pages.model import Line
from runthrough.programs.invocation import Invocation
from runthrough.run.results import Override

_DOWNLOAD = re.compile(r"https://huggingface\.co(?=/[\w.-]+/[\w.-]+/resolve/)")


class Overrides:
    def __init__(self, invocations: Iterable[Invocation], hub_url: str) -> None:
        self._hub_url = hub_url
        self._by_line: dict[int, dict[str, str]] = defaultdict(dict)
        for invocation in invocations:
            wanted = invocation.program.stand_in.overrides
            for option in invocation.options:
                value = wanted.get(option.flag)
                if value and option.values and option.values[0].text != value:
                    raw = option.values[0].word.raw
                    is_attached = option.values[0].word is option.word.word
                    start = "" if is_attached else rf"{re.escape(option.written)}\s+"
                    pattern = rf"(?<![\w-]){start}{re.escape(raw)}"
                    separator = "=" if is_attached else " "
                    self._by_line[option.line][pattern] = option.written + separator + value

    def apply(self, line: Line) -> tuple[Line, list[Override]]:
        text, made = line.text, []
        for pattern, replacement in self._by_line[line.number].items():
            if found := re.search(pattern, text):
                text = text[: found.start()] + replacement + text[found.end() :]
                made.append(Override(line.number, found[0], replacement))
        if found := _DOWNLOAD.search(text):
            text = _DOWNLOAD.sub(self._hub_url, text)
            made.append(Override(line.number, found[0], "$HF_ENDPOINT"))
        return Line(line.number, text), made
