"""Git. A clone from the model hub is a model."""

import re

from runthrough.check.context import CommandContext
from runthrough.check.facts import Call
from runthrough.programs.models import Model
from runthrough.programs.refusals import Refusal

_MAIN_BRANCHES = ("main", "master")


def clone(context: CommandContext, call: Call) -> None:
    branch, url = call.role("revision"), call.value("URL")
    if branch and "://" in branch.text:
        message = "the repository's address is taken as the name of the branch"
        context.refuse(Refusal("missing-value", branch, message, "name the branch before it"))
        return
    if url is None:
        return
    address = url.text.rstrip("/").removesuffix(".git")
    folder = call.value("FOLDER") or url.with_text(re.split("[/:]", address)[-1])
    if (entry := context.make(folder, opaque=True)) is None:
        return
    if source := address.partition("huggingface.co/")[2]:
        entry.model = Model(source, url.span)
    if branch is None or branch.text in _MAIN_BRANCHES:
        checkout = context.world.checkout
        context.world.clones.append(entry)
        if checkout and checkout.repository.is_at(url.text):
            checkout.clones.append(entry.path)


def other_command(context: CommandContext, call: Call) -> None:
    """It may write anything. At another revision, the repository's files are unknown."""
    context.may_write_near()
    checkout = context.world.checkout
    match [each.text for each in call.positionals]:
        case ["checkout" | "switch" | "reset", revision, *_] if revision not in _MAIN_BRANCHES:
            if checkout and context.in_repository("."):
                checkout.is_current = False
