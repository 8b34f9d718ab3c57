"""DFlash: a head that guesses every position of a block in one pass."""

from dataclasses import replace

import torch

from specserve.backends.base import Pass, Segment
from specserve.drafters.base import Drafter, Target
from specserve.drafters.head_configs import dflash_options, dflash_taps
from specserve.drafters.learned import Job, LearnedDrafter
from specserve.drafters.plan import MAX_DRAFT_TOKENS, Plan
from specserve.drafters.vocabulary import head_vocabulary
from specserve.files import Json
from specserve.models.block_head import BlockHead
from specserve.models.config import DecoderConfig
from specserve.models.folder import ModelFolder
from specserve.models.network import Network
from specserve.models.weights import StoredWeights

TREE_TOKENS, BRANCHING = 7, 3


def load(draft: ModelFolder, target: Target) -> Drafter:
    """Reads the original (z-lab) layout and the speculators one."""
    options, shared = dflash_options(draft), target.model.network
    config = _head_config(draft.config, shared.config, options)
    weights = StoredWeights(draft.checkpoint, target.backend.device)
    taps = dflash_taps(draft, target.folder)
    draft_size = options.get("draft_vocab_size")
    embedding, output, token_ids = head_vocabulary(weights, config, draft_size, shared)
    mask_token = min(options["mask_token_id"], embedding.rows - 1)  # Padding may differ.
    head = BlockHead(weights, config, len(taps) * shared.config.hidden_size, mask_token)
    depth = min(options["block_size"] - 1, MAX_DRAFT_TOKENS)
    plan = Plan(max(depth, TREE_TOKENS), depth, BRANCHING, adaptive=True)
    network = Network.of_head(head, embedding, output)
    return BlockDrafter("dflash", network, target, plan, taps, token_ids)


class BlockDrafter(LearnedDrafter):
    def _grow(self, jobs: list[Job]) -> None:
        """One pass gives every level of the trees. So the nodes of a level share their logits."""
        self._catch_up(jobs, outputs=0)
        head = self._model.network.block_head
        assert head
        tokens, segments = [], []
        for job in jobs:
            depth = job.tree.plan.depth
            tokens += [*self._known(job.context.tokens[-1:]), *[head.mask_token] * depth]
            segments.append(Segment(job.cache, 1 + depth, outputs=depth))
            job.tree.plan = replace(job.tree.plan, min_chance_to_expand=0.0)  # Levels are free.
        logits = self._model.forward(Pass(tokens, segments)).logits
        blocks = logits.split_with_sizes([segment.outputs for segment in segments])
        while rows := [
            block[job.tree.depth]
            for job, block in zip(jobs, blocks, strict=True)
            for _ in job.tree.frontier
        ]:
            self._add_level([job for job in jobs if job.tree.frontier], torch.stack(rows))


def _head_config(config: DecoderConfig, target: DecoderConfig, options: Json) -> DecoderConfig:
    """As in vLLM, a layer is causal if the config says so, and otherwise if it has a window."""
    stated = next((options[k] for k in ("is_causal", "causal") if options.get(k) is not None), None)
    attention = tuple(
        replace(layer, causal=bool(layer.window if stated is None else stated))
        for layer in config.attention
    )
    return replace(
        config, attention=attention, context=target.context, embedding_scale=target.embedding_scale
    )
