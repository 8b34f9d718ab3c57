"""Git. A clone from the model hub is a model."""

import re

from runthrough.programs.effects import Effects, Machine, Write, WriteModel
from runthrough.programs.invocation import Invocation
from runthrough.programs.models import Model


def clone(invocation: Invocation, machine: Machine) -> Effects:
    if url := invocation.value("URL"):
        name = re.split("[/:]", url.text.rstrip("/"))[-1].removesuffix(".git")
        folder = invocation.value("FOLDER") or url.with_text(name)
        yield Write(folder, opaque=True)
        if source := url.text.partition("huggingface.co/")[2].rstrip("/"):
            yield WriteModel(folder, Model(source, url.span), ())
