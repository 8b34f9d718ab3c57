"""A command names a branch, tag or commit that the model does not have.

Example:
      ```bash
    - hf download acme/chat --revision master
    + hf download acme/chat --revision main
      ```
"""

from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.hub.asking import asking, files_of
from runthrough.check.rules.registry import ERROR, Fault, system_rule
from runthrough.check.world import World
from runthrough.models.files import Missing
from runthrough.programs.messages import code


@system_rule(ERROR, needs="--ask-hub")
def missing_revision(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    for model in world.named_models:
        with asking(analysis, model):
            try:
                files_of(analysis, model)
            except Missing as missing:
                if missing.is_revision and (revision := model.revision):
                    message = f"{code(model.name)} has no revision {code(revision.text)}"
                    fix = "name one of its branches, tags or commits"
                    yield Fault(revision, message, model, fix, cause=message)
