"""What a page asks installers for, which decides whose version of a program its reader has."""

import re
from itertools import pairwise

from runthrough.check.context import CommandContext
from runthrough.programs.arguments import UNKNOWN, Argument
from runthrough.programs.everyday import INSTALLERS
from runthrough.spelling import words

_INSTALLERS = INSTALLERS | {*words("uvx pipx poetry pdm mamba micromamba brew")}
_NAME_PACKAGES = ("--with", "--from")
# Any other index only has the release built for other hardware.
_INDEX_OF_ONE_VERSION = re.compile(rf"nightly|/v?\d+\.\d+\.\d|[\da-f]{{40}}|{UNKNOWN}")
_NAME_OTHERS = ("-n", "--name", "-p", "--prefix", "--python")


def note_packages(context: CommandContext, arguments: list[Argument]) -> None:
    texts = [argument.text for argument in arguments]
    if _INSTALLERS.isdisjoint(texts[:3]):
        return
    is_install = not {"install", "add", "create"}.isdisjoint(texts[:4])
    named = [text.replace("@", "==") for text in texts[1:2] if texts[0] == "uvx"]
    for before, text in pairwise(texts):
        if is_install and before in ("-r", "--requirement"):
            rows = (row for source in context.sources_of(text) for row in source.splitlines())
            named += (row.partition("#")[0].strip() for row in rows)
        elif is_install and (text.startswith(".") or before in ("-e", "--editable")):
            folder = text.partition("[")[0]  # the page's own project is the one that is tested
            named += [] if context.in_repository(folder) else [context.seen_path(folder) or text]
        elif before.endswith("index-url") or before in ("-i", "-f", "--find-links", "--index"):
            named += [text] if _INDEX_OF_ONE_VERSION.search(text) else []
        elif before in _NAME_PACKAGES or (is_install and before not in _NAME_OTHERS):
            named.append(text)
    context.world.packages += tuple(map(arguments[0].with_text, named))
