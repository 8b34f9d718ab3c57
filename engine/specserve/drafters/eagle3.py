"""EAGLE3: a head that reads three depths of the target, with a smaller vocabulary of its own."""

import logging
from dataclasses import replace

import torch

from specserve.drafters.base import Drafter, Target
from specserve.drafters.identify import eagle3_options, eagle3_prefix, eagle3_taps
from specserve.drafters.learned import LearnedDrafter
from specserve.drafters.plan import Plan
from specserve.errors import SpecserveError
from specserve.models.folder import ModelFolder
from specserve.models.heads import Eagle3Head
from specserve.models.network import Network
from specserve.models.weights import StoredWeights

log = logging.getLogger(__name__)
DEFAULT_PLAN = Plan(tokens=7, depth=4, branching=3, adaptive=True)


def load(draft: ModelFolder, target: Target) -> Drafter:
    """Reads the original (SpecForge) layout and the speculators one."""
    options, config, shared = eagle3_options(draft), draft.config, target.model.network
    if config.context < shared.config.context:
        # Many declare the 2,048 tokens that they were trained on. vLLM and SGLang go on too.
        log.info("The head declares %d tokens; it drafts beyond, maybe less well.", config.context)
        config = replace(config, context=shared.config.context)
    weights = StoredWeights(draft.checkpoint, target.backend.device)
    taps = eagle3_taps(draft, target.folder)
    head = Eagle3Head(
        weights,
        config,
        shared.config.hidden_size,
        eagle3_prefix(draft.checkpoint) or "",
        bool(options.get("norm_before_residual", "speculators_model_type" in options)),
        taps=len(taps),
        norm_before_fc=bool(options.get("norm_before_fc")),
        fc_norm=bool(options.get("fc_norm")),
        norm_output=bool(options.get("norm_output")),
    )
    embedding, output = shared.embedding, shared.output
    if "embed_tokens.weight" in weights:
        embedding = weights.linear("embed_tokens", config.vocab_size, config.hidden_size)
    rows = options.get("draft_vocab_size") or config.vocab_size
    if "lm_head.weight" in weights or rows != config.vocab_size:
        output = weights.linear("lm_head", rows, config.hidden_size)
    token_ids = torch.arange(output.rows)
    if "d2t" in weights:
        offsets = draft.checkpoint.read("d2t").long()
        if offsets.shape != token_ids.shape or (token_ids + offsets).min() < 0:
            raise SpecserveError(f"{draft.path}: d2t must lead from each row of lm_head to a token")
        token_ids += offsets
    network = Network.of_head(head, embedding, output)
    return LearnedDrafter("eagle3", network, target, DEFAULT_PLAN, taps, token_ids)
