"""EAGLE3: a head that reads three depths of the target, with a smaller vocabulary of its own."""

import logging
from dataclasses import replace

from specserve.drafters.base import Drafter, Target
from specserve.drafters.head_configs import eagle3_options, eagle3_prefix, eagle3_taps
from specserve.drafters.learned import LearnedDrafter
from specserve.drafters.plan import Plan
from specserve.drafters.vocabulary import head_vocabulary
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
    draft_size = options.get("draft_vocab_size")
    embedding, output, token_ids = head_vocabulary(weights, config, draft_size, shared)
    network = Network.of_head(head, embedding, output)
    return LearnedDrafter("eagle3", network, target, DEFAULT_PLAN, taps, token_ids)
