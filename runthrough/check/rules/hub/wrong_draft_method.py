"""The method that a command states is not the one that the draft's files were made for.

If the draft's name already gives that away, `wrong-draft` reports it instead.

Example:
      ```bash
      vllm serve acme/chat -sc \\
    -   '{"method": "eagle3", "model": "acme/small", "num_speculative_tokens": 2}'
    +   '{"method": "draft_model", "model": "acme/small", "num_speculative_tokens": 2}'
      ```
"""

from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.hub.asking import asking, files_of
from runthrough.check.rules.registry import ERROR, Fault, route_rule
from runthrough.check.world import World
from runthrough.models.drafts import WHOLE_MODEL, has_mtp_layer, method_of
from runthrough.models.files import ModelFiles
from runthrough.programs.messages import code
from runthrough.programs.models import method_named_by

_DRAFTS = {
    WHOLE_MODEL: "a whole model",
    "eagle": "an EAGLE-1 head",
    "eagle3": "an EAGLE3 head",
    "dflash": "a DFlash head",
    "mtp": "an MTP head",
}


@route_rule(ERROR, needs="--ask-hub")
def wrong_draft_method(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    for _, target, draft, drafter, *_ in world.deployments:
        if not (draft and drafter and draft.is_stated) or drafter.name == target.name:
            continue
        stated = [method for method in (draft.method or "").split("+") if method in _DRAFTS]
        if len(stated) != 1:
            continue
        with asking(analysis, drafter):
            files = files_of(analysis, drafter)
            actual = method_of(files)
            is_in_name = actual == method_named_by(draft.source or "") != "mtp"
            if actual and not (is_in_name or _serves_for(stated[0], actual, files)):
                needs = f"this method needs {_DRAFTS[stated[0]]}"
                message = f"{needs}, but {code(drafter.name)} is {_DRAFTS[actual]}"
                yield Fault(draft, message, drafter, "change the method, or the draft")


def _serves_for(stated: str, actual: str, draft: ModelFiles) -> bool:
    """Some servers run EAGLE-1 and MTP alike, and take an MTP layer out of a whole model."""
    alike = ("eagle", "mtp")
    if stated in alike and actual == WHOLE_MODEL:
        return has_mtp_layer(draft) is not False
    return stated == actual or (stated in alike and actual in alike)
