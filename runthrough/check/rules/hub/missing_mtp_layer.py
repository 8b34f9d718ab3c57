"""A server is told to draft with the model's MTP layer, but the model has none.

The names of the model's tensors decide. A fine-tuned or quantized copy often keeps the layer
in its config, and drops its weights.

Example:
      ```bash
    - vllm serve acme/chat -sc '{"method": "mtp", "num_speculative_tokens": 1}'
    + vllm serve acme/reasoner -sc '{"method": "mtp", "num_speculative_tokens": 1}'
      ```
"""

from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.facts import Deployment
from runthrough.check.rules.hub.asking import asking, files_of
from runthrough.check.rules.hub.served_config import may_be_changed
from runthrough.check.rules.registry import ERROR, Fault, route_rule
from runthrough.check.world import World
from runthrough.models.drafts import WHOLE_MODEL, has_mtp_layer, method_of
from runthrough.programs.messages import code


@route_rule(ERROR, needs="--ask-hub")
def missing_mtp_layer(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    refused = {each.at for each in world.refusals if each.rule == "wrong-draft"}
    for deployment in world.deployments:
        draft, target = deployment.draft, deployment.target
        is_judged = draft not in refused and uses_own_layer(deployment)
        if draft and is_judged and not may_be_changed(analysis, deployment):
            with asking(analysis, target):
                files = files_of(analysis, target)
                is_head = method_of(files) not in (None, WHOLE_MODEL)
                if not is_head and has_mtp_layer(files) is False:
                    message = f"this drafts with an MTP layer, but {code(target.name)} has none"
                    fix = "use a model that has one, or another method"
                    yield Fault(draft, message, target, fix)


def uses_own_layer(deployment: Deployment) -> bool:
    """Returns whether the server surely looks for an MTP layer in the target's own files."""
    call, draft, server = deployment.call, deployment.draft, deployment.server
    methods = (draft and draft.method) or ""
    if not (draft and server and {*methods.split("+")} & {*call.program.hub.mtp_methods}):
        return False
    if draft.source:
        return draft.is_stated and draft.source == server.source
    if server.model and server.model.draft:
        return False  # A head was exported into its folder.
    if path := call.role("draft_path"):
        return path.text in (".", "./", ".\\")
    config = server.speculation
    is_unread = config is None and call.role_options("speculative_config")
    may_name_draft = is_unread or {"model", "subfolder"} & {*(config or ())}
    return draft.is_stated and not (may_name_draft or call.open_ended or call.role("settings"))
