"""A command names a model that the hub does not have.

The hub gives the same answer for a private model that you may not see. If your pages name
one, set `HF_TOKEN`. A placeholder, and a name that may be a folder of the reader's, are not
reported.

Example:
      ```bash
    - vllm serve acme/chta
    + vllm serve acme/chat
      ```
"""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.facts import NamedModel
from runthrough.check.rules.hub.asking import asking, files_of
from runthrough.check.rules.registry import ERROR, Fault, system_rule
from runthrough.check.world import World
from runthrough.models.files import Missing, NotAsked
from runthrough.programs.messages import code

_PLACEHOLDER = (
    r"(?i)(?:^|[/_-])(?:your|my|xx+)|^(?:path|org|organization|user|username|owner|namespace)/"
    r"|(?:^|/)(?:model|repo)(?:[-_](?:id|name|path|dir))?$"
)
_WRITES = r"save|push|upload|download|export|output"
_USUAL_FOLDERS = r"(?:model|checkpoint|ckpt|output|out|save|weight|data|result|run|build)s?/"


@system_rule(ERROR, needs="--ask-hub")
def missing_model(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    for model in world.named_models:
        with asking(analysis, model):
            try:
                files_of(analysis, model).config()  # Only its files tell that a model is gated.
            except Missing as missing:
                if missing.is_revision:
                    continue
                if doubt := _doubt(analysis, world, model):
                    raise NotAsked(f"the hub lacks it, but {doubt}") from missing
                message = f"the hub has no model {code(model.name)} {missing}"
                fix = "correct the id, or set HF_TOKEN to a token that may see a private model"
                yield Fault(model, message, fix=fix, cause=model.name)


def _doubt(analysis: PageAnalysis, world: World, model: NamedModel) -> str | None:
    """Returns why the page may work although the hub lacks the model."""
    name, checkout = model.name, world.checkout
    if re.search(_PLACEHOLDER, name) or re.fullmatch(r"[A-Z_/]+", name):
        return "it may be a placeholder"
    earlier = [w.text for words in world.unknown_commands for w in words if w.line < model.line]
    scripts = (b.text for b in analysis.page.blocks if b.is_python and b.line < model.line)
    earlier += [text for text in scripts if re.search(_WRITES, text)]
    # Such a step may upload the model, or write the folder that holds it.
    made = rf"(?<![\w-])(?:{re.escape(name)}(?![\w-])|{re.escape(name.partition('/')[0])}/?$)"
    if any(re.search(made, text) for text in earlier):
        return "an earlier step may make it"
    is_shipped = checkout and any(map(checkout.repository.has, checkout.from_starts(name)))
    is_like_folder = "/" not in name or re.match(_USUAL_FOLDERS, name) or is_shipped
    return "it may be a folder" if model.may_be_folder and is_like_folder else None
