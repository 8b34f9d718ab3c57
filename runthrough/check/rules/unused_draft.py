"""The rule about a draft that a server loads, but that none of its methods uses."""

from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.registry import Fault, system_rule
from runthrough.check.world import World
from runthrough.programs.arguments import UNKNOWN
from runthrough.programs.invocation import Invocation
from runthrough.programs.messages import code
from runthrough.programs.speculation import read_speculation


@system_rule("speculation")
def unused_draft(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A server is given a draft model, but no speculation method that uses one.

    Some servers then load the draft and answer correctly, but never speculate. This is a warning,
    because a page does not show which build its reader has, or what is in the draft's file: an
    older build may use any draft, and a current one may recognize an MTP head. To be sure, name the
    page's `method` in its front matter, and run the page.

    Example:
          ```bash
        - llama-server -hf acme/chat-GGUF -hfd acme/small-GGUF
        + llama-server -hf acme/chat-GGUF -hfd acme/small-GGUF --spec-type draft-simple
          ```
    """
    for call in filter(None, (server.invocation for server in world.servers)):
        if (draft := call.role("draft_source")) and _is_unused(call, draft.text):
            flag = call.flag_for("draft_method")
            message = f"{call.description.name} loads this draft, but has no method that uses it"
            yield Fault.at(draft, message, fix=f"name its method with {code(flag)}", certain=False)


def _is_unused(call: Invocation, draft: str) -> bool:
    traits = call.description.speculation
    recognized = traits.need_a_method.get(call.flag_for("draft_source"))
    if recognized is None or call.open_ended:
        return False
    given = read_speculation(call)
    if given and call.role("draft_method"):
        return bool(given.method and traits.plain(given.method) in ("none", "ngram"))
    # A head may be published in its model's own repository, which is then named twice.
    model = call.role("source")
    is_own = model is not None and model.text == draft
    return not (is_own or UNKNOWN in draft or any(kind in draft.lower() for kind in recognized))
