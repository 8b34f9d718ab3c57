"""A folder tree shows another model than the commands made, or leaves out a draft.

A tree that the text offers as an example is not compared.

Example:
      ```bash
      hf download acme/chat --local-dir models/chat
      ```

      ```text
      models
    - \u2514\u2500\u2500 coder
    + \u2514\u2500\u2500 chat
      ```
"""

import re
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.registry import WARNING, Fault, route_rule
from runthrough.check.world import World
from runthrough.programs.messages import code, listing

_SUPPOSES = re.compile(
    r"(?i)\b(?:suppos|imagin|assum|another|(?<!this )(?<!the )(?<!our )exampl|e\.g|for instance"
    r"|typical|general|say\b|such as|every\b|follows? th)"
)
_CLAIMS = re.compile(r"(?i)\b(?:should|will|now|result|creat|after)")
_FIX = "paste the real tree"


@route_rule(WARNING)
def wrong_tree(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    for tree in world.trees:
        said = " ".join(prose.text for prose in tree.block.lead_in[-2:])
        previous = analysis.previous_block.get(tree.block)
        is_beside = previous is not None and previous.section is tree.block.section
        if _SUPPOSES.search(said) or not (is_beside or _CLAIMS.search(said)):
            continue
        for shown, parent, instead in tree.extra:
            # Only where models are kept is it known that no other step adds anything.
            holds_models = any(e.model for each in instead for e in (each, *each.descendants()))
            if shown.text.startswith("(") or not (parent.model or holds_models):
                continue
            is_file = "." in shown.text[-6:]
            others = [entry for entry in instead if entry.is_file == is_file] or instead
            made = listing(entry.name for entry in others) if others else "no such thing"
            other = others[-1] if others else parent
            message = f"the tree shows {code(shown.text)}, but line {other.line} made {made} there"
            yield Fault(shown, message, other, _FIX)
        for shown, entry in tree.omitted:
            message = f"the tree leaves out {code(entry.name)}, which line {entry.line} made here"
            yield Fault(shown, message, entry, _FIX)
