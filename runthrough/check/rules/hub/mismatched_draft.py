"""A draft or a head does not fit the model that it is deployed or exported with.

A head must read hidden states of the target's size, from layers that the target has, and share
its vocabulary. A draft that is a whole model must have the target's tokenizer. Some servers
also demand the same `vocab_size`, which padding makes differ within some families. A head that
has the right sizes, but was trained for another model, is not found.

Example:
      ```bash
      vllm serve acme/chat -sc \\
    -   '{"method": "eagle3", "model": "acme/small-eagle3", "num_speculative_tokens": 2}'
    +   '{"method": "eagle3", "model": "acme/chat-eagle3", "num_speculative_tokens": 2}'
      ```
"""

from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.facts import Deployment
from runthrough.check.rules.hub.asking import asking, files_of
from runthrough.check.rules.registry import ERROR, Fault, route_rule
from runthrough.check.world import World
from runthrough.models.drafts import WHOLE_MODEL, method_of, misfit
from runthrough.models.files import ModelFiles, number
from runthrough.programs.messages import code


@route_rule(ERROR, needs="--ask-hub")
def mismatched_draft(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    for deployment in world.deployments:
        target, drafter = deployment.target, deployment.drafter
        if not (drafter and deployment.draft):
            continue
        with asking(analysis, target, drafter):
            pair = files_of(analysis, target), files_of(analysis, drafter)
            if reason := misfit(*pair, deployment.draft.method) or _size_misfit(deployment, *pair):
                message = f"the draft {code(drafter.name)} does not fit {code(target.name)}"
                fix = "use a draft that was made for this model"
                yield Fault(deployment.draft, f"{message}: {reason}", target, fix, cause=message)


def _size_misfit(deployment: Deployment, target: ModelFiles, draft: ModelFiles) -> str | None:
    description, method = deployment.call.program, deployment.draft and deployment.draft.method
    is_whole = method in (None, WHOLE_MODEL) and method_of(draft) == WHOLE_MODEL
    if not (is_whole and description.hub.same_vocabulary_size):
        return None
    ours, theirs = (
        number(each.decoder_config(), "unpadded_vocab_size", "vocab_size")
        for each in (target, draft)
    )
    if ours and theirs and ours != theirs:
        return f"its `vocab_size` is {theirs}, and {code(description.name)} demands {ours}"
    return None
