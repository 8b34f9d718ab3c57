"""The parts of the reference that are made from the code.

`<!-- from-code: NAME -->` hands the paragraph or table right under it to the maker of that name.
Readers on a Git host see what is written there, and readers of the site what is made of it.
"""

import re
from collections.abc import Callable

from mkdocs.exceptions import PluginError

from website.reference import command_lines, http_api, rules, settings

MAKERS: dict[str, Callable[[str], str]] = {
    "runthrough-commands": command_lines.of_runthrough,
    "specserve-commands": command_lines.of_specserve,
    "http-routes": http_api.routes,
    "http-fields": http_api.fields,
    "http-responses-fields": http_api.responses_fields,
    "http-speculation-fields": http_api.speculation_fields,
    "http-metrics": http_api.metrics,
    "rules": rules.index,
    "settings": settings.keys,
}

_MARKED = re.compile(r"^<!-- from-code: (\S+) -->\n((?:.+\n)*)", re.MULTILINE)


def filled_from_code(text: str, page_name: str) -> str:
    def made(marked: re.Match[str]) -> str:
        name, written = marked.groups()
        if name not in MAKERS:
            raise PluginError(f"{page_name}: nothing makes `{name}`; there is {', '.join(MAKERS)}")
        try:
            return MAKERS[name](written)
        except PluginError as error:
            raise PluginError(f"{page_name}: {error}") from error

    return _MARKED.sub(made, text)
