"""The tensor parallel size does not divide the model's attention heads.

It must also divide the KV heads, or be a multiple of them. The rule is silent if the command
splits attention in another way, as with `--enable-dp-attention`.

Example:
      ```bash
    - vllm serve acme/chat --tensor-parallel-size 6
    + vllm serve acme/chat --tensor-parallel-size 4
      ```
"""

from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.hub.asking import asking, target_files
from runthrough.check.rules.hub.served_config import has_flag, served_config
from runthrough.check.rules.registry import ERROR, Fault, route_rule
from runthrough.check.world import World
from runthrough.models.limits import undivided_heads
from runthrough.programs.messages import code, listing


@route_rule(ERROR, needs="--ask-hub")
def wrong_parallel_size(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    for deployment in world.deployments:
        call, target = deployment.call, deployment.target
        given = call.role("tensor_parallel")
        if not (given and given.integer) or has_flag(call, call.program.hub.other_split_flags):
            continue
        with asking(analysis, target):
            files = target_files(analysis, target)
            config = served_config(analysis, deployment, files)
            if heads := undivided_heads(config, given.integer):
                message = f"{given.text} devices cannot share the {heads} of {code(files.name)}"
                sizes = (size for size in range(1, 17) if not undivided_heads(config, size))
                yield Fault(given, message, target, f"choose {listing(sizes, 'or', 8)}")
