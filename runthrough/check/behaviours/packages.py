"""Installers. What a page asks them for decides which version of a program its reader has."""

import re
from collections.abc import Sequence
from itertools import pairwise

from runthrough.check.context import CommandContext
from runthrough.check.facts import Call, Purpose
from runthrough.programs.arguments import UNKNOWN, Argument
from runthrough.programs.messages import code
from runthrough.programs.refusals import Refusal
from runthrough.spelling import words

_INSTALLERS = frozenset(
    words("pip pip3 uv uvx pipx poetry pdm conda mamba micromamba apt apt-get dnf yum brew")
)
# Any other index only has the same release, built for other hardware.
_INDEX_OF_ONE_VERSION = re.compile(rf"nightly|/v?\d+\.\d+\.\d|[\da-f]{{40}}|{UNKNOWN}")
_PACKAGE_FLAGS = ("--with", "--from")
_OTHER_FLAGS = ("-n", "--name", "-p", "--prefix", "--python")


def install(context: CommandContext, call: Call) -> None:
    for word in call.arguments:
        if re.fullmatch(r"""["']\[[\w,-]+\]["']""", word.word.raw):
            message = f"{code(word.text)} stands apart from its package"
            context.refuse(Refusal("stray-argument", word, message, "remove the space before it"))
    for project in call.values("-e", "--editable"):
        if "/" in project.text and not re.search("[:+@]", project.text):
            context.use(project.with_text(project.text.partition("[")[0]), Purpose.READ)
    if call.positionals and call.positionals[0].text in ("sync", "add"):
        context.make(call.word.with_text(".venv"), opaque=True)
    elif call.positionals and call.positionals[0].text in ("init", "download", "wheel", "build"):
        context.may_write_near()


def make_environment(context: CommandContext, call: Call) -> None:
    folder = call.positionals[0] if call.positionals else call.word.with_text(".venv")
    context.make(folder, opaque=True)


def note_packages(context: CommandContext, command: Sequence[Argument]) -> None:
    """Records what the command asks an installer for, if it starts one."""
    if command[0].text not in _INSTALLERS:
        return
    texts = [word.text for word in command]
    is_install = not {"install", "add", "create"}.isdisjoint(texts[:4])
    named = [text.replace("@", "==") for text in texts[1:2] if texts[0] == "uvx"]
    for before, text in pairwise(texts):
        if is_install and before in ("-r", "--requirement"):
            rows = (context.text_of(text) or "").splitlines()
            named += (row.partition("#")[0].strip() for row in rows)
        elif is_install and (text.startswith(".") or before in ("-e", "--editable")):
            folder = text.partition("[")[0]  # The page's own project is the one that is tested.
            named += [] if context.in_repository(folder) else [context.seen_path(folder) or text]
        elif before.endswith("index-url") or before in ("-i", "-f", "--find-links", "--index"):
            named += [text] if _INDEX_OF_ONE_VERSION.search(text) else []
        elif before in _PACKAGE_FLAGS or (is_install and before not in _OTHER_FLAGS):
            named.append(text)
    context.world.packages += tuple(map(command[0].with_text, named))
