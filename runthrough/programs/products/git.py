"""Git. A clone from the model hub is a model."""

import re

from runthrough.programs.effects import Effects, Machine, Refuse, Write, WriteModel
from runthrough.programs.invocation import Invocation
from runthrough.programs.models import Model


def clone(invocation: Invocation, machine: Machine) -> Effects:
    branch = invocation.value("--branch") or invocation.value("-b")
    if branch and "://" in branch.text:
        message = "the repository's address is taken as the name of the branch"
        yield Refuse("missing-value", branch, message, "name the branch before it")
    elif url := invocation.value("URL"):
        name = re.split("[/:]", url.text.rstrip("/"))[-1].removesuffix(".git")
        folder = invocation.value("FOLDER") or url.with_text(name)
        is_latest = branch is None or branch.text in ("main", "master")
        yield Write(folder, opaque=True, origin=url.text if is_latest else "")
        if source := url.text.partition("huggingface.co/")[2].rstrip("/").removesuffix(".git"):
            yield WriteModel(folder, Model(source, url.span), ())
