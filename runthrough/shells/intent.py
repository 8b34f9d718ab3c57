"""Where a command was meant to end, judged by its words and not by its continuation marks."""

import re

from runthrough.shells.guessing import starts_command
from runthrough.shells.syntax import Command

OPTION = re.compile(r"(?:--?|[\u2013\u2014])[A-Za-z][^\s)]*(?:\s|$)")
_HAS_FLAG_OR_CMDLET = re.compile(r"(?<!\S)--?[A-Za-z]|^\(?[A-Z][a-z]+-[A-Z]")
_OPERATOR = re.compile(r"(?:\|\|?|&&)\s")
_OPERAND = re.compile(r"""["']?(?:\$\{?\w+\}?|https?://\S+|[\w.-]+/[\w./:-]+)["']?(?:\s|$)""")
_SUBCOMMANDS = ("install", "serve", "run", "clone", "download")
_TAKE_NO_COMMAND = ("vllm", "ovms", "ovms.exe", "specserve", "curl", "mkdir", "cd", "wget")


def belongs_to(command: Command, text: str) -> bool:
    """Whether the line `text` plainly goes on with `command`."""
    if OPTION.match(text):
        return bool(command.words)
    if _OPERATOR.match(text):
        return not text.rstrip().endswith("|")  # a row of a table
    if not command.words or not _OPERAND.match(text) or starts_command(text):
        return False
    if text.startswith(("http", "'http", '"http')):
        return command.name.startswith(("curl", "wget"))
    # An image or a model, where the command so far holds only options.
    raws = [word.raw for word in command.words]
    if raws[-2:] == ["vllm", "serve"]:
        return True
    starts_container = "run" in raws[:4] and ("docker" in raws[:3] or "podman" in raws[:3])
    return starts_container and not text.startswith(".") and _ends_in_option(raws)


def cannot_take(command: Command, following: str) -> bool:
    """Whether a continuation joins the next command onto one that cannot take it."""
    if not starts_command(following):
        return False
    name, (first, *rest) = command.name, following.split()
    if name == "export":
        return "=" not in first
    if "install" in [word.raw for word in command.words[1:4]]:
        return bool(rest) and rest[0] in _SUBCOMMANDS  # `vllm` is a package, `vllm serve` not.
    return name in _TAKE_NO_COMMAND and len(rest) > 1 and "=" not in first and "/" not in first


def is_surely_command(text: str) -> bool:
    """An apostrophe in pasted output is no fault."""
    return starts_command(text) or _HAS_FLAG_OR_CMDLET.search(text) is not None


def _ends_in_option(words: list[str]) -> bool:
    """Whether a `docker run` so far has only options and their values, and so no image."""
    if words[-1] == "run" or words[-1].startswith(("-", "$")):
        return True
    takes_none = ("--rm", "-d", "-it", "-itd", "--privileged")
    return words[-2].startswith("-") and "=" not in words[-2] and words[-2] not in takes_none
