"""A step that is run depends on commands in a `text` fence, which no tester will run.

Example:
    - ```text
    + ```bash
      vllm serve acme/chat &
      ```

      ```bash
      curl localhost:8000/v1/models
      ```
"""

from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.facts import Request, Use
from runthrough.check.rules.registry import WARNING, Fault, system_rule
from runthrough.check.world import World
from runthrough.pages.model import Block, Shell
from runthrough.programs.messages import code

_LANGUAGES = {Shell.BASH: "bash", Shell.CMD: "bat", Shell.POWERSHELL: "powershell"}


@system_rule(WARNING)
def hidden_commands(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    hidden = {
        block: script.shell
        for block, script in analysis.scripts
        if block.language and not block.is_commands and not block.directive("skip")
    }
    for step, needed in _dependencies(analysis, world) if hidden else ():
        is_run = step.block.is_commands or step.block.is_python
        if is_run and all(block in hidden for block in needed):
            block = needed[-1]
            skips = f"a tester skips commands that are labelled {code(block.language)}"
            yield Fault(
                block.opening.span_of(block.language),
                f"{skips}, and line {step.line} needs them",
                step,
                f"label the block {code(_LANGUAGES[hidden[block]])}",
            )


def _dependencies(
    analysis: PageAnalysis, world: World
) -> Iterator[tuple[Request | Use, list[Block]]]:
    """Yields each step with the blocks of which it needs at least one."""
    for request in world.requests:
        servers = [
            server.block
            for server in request.servers
            if not server.models or not request.model or request.model in server.models
        ]
        if servers and any(server.invocation for server in request.servers):
            yield request, servers
    for use in world.uses:
        if use.entry and use.entry.model and (maker := analysis.block_at(use.entry.line)):
            yield use, [maker]
