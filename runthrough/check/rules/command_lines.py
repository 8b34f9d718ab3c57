"""Rules about mistakes that spoil a command of any program."""

import re
from collections.abc import Iterator
from itertools import pairwise

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.registry import Fault, rule
from runthrough.pages.model import Block, Shell
from runthrough.programs.messages import code
from runthrough.programs.tool_calls import tools
from runthrough.programs.usage import HUB_PAGE
from runthrough.syntax.syntax import Command

_PYTHON = re.compile(r"python[\d.]*")
_MODULE = re.compile(r"[a-z_]\w*(?:\.[a-z_]\w*)+\.[a-z_]\w{3,}")
_IN_A_PROJECT = re.compile(
    r"git (?:checkout|switch|submodule) |(?:uv )?pip3? install (?:-e )?[\"']?\.(?:$|[\s\[])"
    r"|(?:uv )?pip3? install -r requirements\.txt"
)
# These never run another command that they are given.
_TAKE_NO_COMMAND = ("curl", "wget", "cd", "mkdir", "pip", "pip3", "apt", "apt-get", "helm")


def _commands(analysis: PageAnalysis) -> Iterator[tuple[Block, Command]]:
    for block, script in analysis.scripts:
        if not block.directive("fails"):
            yield from ((block, command) for command in script.commands if command.words)


@rule("shell")
def extra_dashes(analysis: PageAnalysis) -> Iterator[Fault]:
    """A flag starts with more than two dashes.

    Example:
          ```bash
        - acme-train --epochs 3 ----output runs/first
        + acme-train --epochs 3 --output runs/first
          ```
    """
    for _, command in _commands(analysis) if "---" in analysis.code_text else ():
        has_flags = any(re.match(r"--?[a-z]", word.raw) for word in command.words)
        for word in command.words[1:]:
            found = re.match(r"-{3,4}([a-z][\w-]*[a-z\d])(?:=|$)", word.raw)
            if found and command.name != "echo" and (has_flags or len(command.words) > 2):
                span, meant = word.part(0, found.end(1)), f"--{found[1]}"
                message = f"{code(found[0].rstrip('='))} has too many dashes"
                yield Fault.at(span, message, fix=f"write {code(meant)}")


@rule("shell")
def joined_commands(analysis: PageAnalysis) -> Iterator[Fault]:
    """Two commands share a line with nothing between them, so the second becomes arguments.

    Example:
          ```bash
        - pip install acme pip install acme-extras
        + pip install acme && pip install acme-extras
          ```
    """
    for _, command in _commands(analysis):
        words = command.words[1:] if command.name == "sudo" else command.words
        raws = [word.raw for word in words]
        if len(raws) > 3 and raws[:2] == raws[2:4] and raws[0].isalpha() and raws[0] != raws[1]:
            message = f"{code(' '.join(raws[:2]))} is written twice"
            yield Fault.at(words[2].span.to(words[3].span), message, fix="remove one")
        if not raws or (raws[0] not in _TAKE_NO_COMMAND and raws[:2] != ["git", "clone"]):
            continue
        for word, following in pairwise(words[2:]):
            tool = tools().get(word.raw)
            is_tool = tool and following.raw in tool.subcommands and following.raw not in tools()
            is_download = word.raw in ("curl", "wget") and raws[0] in ("curl", "wget", "cd", "git")
            # A spare continuation has a rule of its own.
            is_start = is_tool or is_download or word.raw == "cd"
            if is_start and word.line == words[words.index(word) - 1].end_line:
                message = (
                    f"{code(word.raw)} starts another command, but is passed to {code(raws[0])}"
                )
                yield Fault.at(word, message, fix="put it on a line of its own")
                break


@rule("paths")
def clone_not_entered(analysis: PageAnalysis) -> Iterator[Fault]:
    """The command after `git clone` is meant for the clone, but the page has no `cd` into it.

    Example:
          ```bash
          git clone https://example.com/acme/app.git
        + cd app
          git checkout v2
          ```
    """
    for (_, clone), (block, command) in pairwise(_commands(analysis)):
        raws, text = [word.raw for word in clone.words], " ".join(w.raw for w in command.words)
        is_next = block.line < clone.line and clone.subshells == command.subshells
        if (
            raws[:2] == ["git", "clone"]
            and raws[-1] not in (".", "./")
            and is_next
            and _IN_A_PROJECT.match(text)
        ):
            message = f"this runs outside the folder that line {clone.line} clones into"
            # The reader may be installing the project that the clone is a part of.
            is_sure = command.name == "git" and "submodule" not in text
            yield Fault.at(command, message, clone, "enter the clone first", certain=is_sure)


@rule("shell")
def module_or_script(analysis: PageAnalysis) -> Iterator[Fault]:
    """Python is given a module's name without `-m`, or a file's name with it.

    Example:
          ```bash
        - python acme.tools.convert --bits 8
        + python -m acme.tools.convert --bits 8
          ```
    """
    for _, command in _commands(analysis):
        first, second, third = [*(word.raw for word in command.words[:3]), "", ""][:3]
        if not _PYTHON.fullmatch(first):
            continue
        if _MODULE.fullmatch(second) and not second.endswith("ipynb"):
            message = f"{code(second)} is a module's name, but Python takes it for a file's"
            yield Fault.at(command.words[1], message, fix="put `-m` before it")
        elif second == "-m" and re.fullmatch(r"[\w./-]+\.py", third):
            message = f"`-m` takes a module's name, but {code(third)} is a file's"
            yield Fault.at(command.words[2], message, fix="remove `-m`")


@rule("shell")
def address_as_model(analysis: PageAnalysis) -> Iterator[Fault]:
    """A flag or a variable is given the URL of a model's web page instead of the model's id.

    Example:
          ```bash
        - docker run -e MODEL_ID=https://huggingface.co/acme/chat acme/app
        + docker run -e MODEL_ID=acme/chat acme/app
          ```
    """
    described = {each.command for each in analysis.invocations if each.role("source")}
    for _, command in _commands(analysis):
        for before, word in pairwise(command.words if command not in described else ()):
            name, _, value = word.raw.rpartition("=")
            found = HUB_PAGE.fullmatch(value.strip("\"'"))
            if found and re.fullmatch(r"(?i)-*model(?:[-_](?:id|name\w*))?", name or before.raw):
                message = f"{code(found[0])} is the model's web page, and not its id"
                yield Fault.at(word, message, fix=f"write {code(found[1])}", certain=False)


@rule("shell")
def unexpanded_variable(analysis: PageAnalysis) -> Iterator[Fault]:
    """A variable that the page sets is written `$(NAME)`, as in a Makefile, or has lost its `$`.

    Example:
          ```bash
          export TAG=1.2
        - docker pull acme/app:$(TAG)
        + docker pull acme/app:${TAG}
          ```
    """
    assigned = {name for world in analysis.worlds for name in world.assigned if name.isupper()}
    for _, script in analysis.scripts if assigned else ():
        commands = script.commands if script.shell is Shell.BASH else ()
        for word in (word for command in commands for word in command.words):
            found = re.search(r"(?<![\\$])\$\((\w+)\)|(?<![${\\])\{(\w+)\}", word.raw)
            if (
                found
                and (name := found[1] or found[2]) in assigned
                and not re.search(r"['\s]", word.raw)
            ):
                if found[2] and f"${{{name}}}" not in analysis.code_text and "${" not in word.raw:
                    continue  # the page writes its placeholders so
                effect = f"runs a command {code(name)}" if found[1] else "is passed as it stands"
                span, fix = word.part(*found.span()), f"write `${{{name}}}`"
                yield Fault.at(span, f"{code(found[0])} {effect}", fix=fix, certain=bool(found[1]))


@rule("shell")
def text_in_command(analysis: PageAnalysis) -> Iterator[Fault]:
    """A Markdown link, or a remark without its `#`, has become part of a command.

    Example:
          ```bash
        - git clone [https://example.com/app.git](https://example.com/app.git)
        + git clone https://example.com/app.git
          ```
    """
    for block, command in _commands(analysis):
        raws = [word.raw for word in command.words]
        is_remark = len(raws) > 4 and all(raw.isalpha() and raw.islower() for raw in raws[2:5])
        if is_remark and raws[0] == "export" and "=" in raws[1]:
            message, fix = "these words are taken for names to export", "put `#` before them"
            yield Fault.at(command.words[2], message, fix=fix, certain=False)
        for word in command.words[1:] if block.is_commands else ():
            if word.raw.startswith("[http") and "](" in word.source.text[word.start :][:400]:
                yield Fault.at(word, "this is a Markdown link", fix="keep only the address")
