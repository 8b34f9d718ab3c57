"""EAGLE3: a head that reads three depths of the target, with a smaller vocabulary of its own."""

import torch

from specserve.drafters.base import Drafter, Target
from specserve.drafters.identify import eagle3_taps
from specserve.drafters.learned import LearnedDrafter
from specserve.drafters.plan import Plan
from specserve.errors import SpecserveError
from specserve.models.folder import ModelFolder
from specserve.models.heads import Eagle3Head
from specserve.models.network import Network
from specserve.models.weights import StoredWeights

DEFAULT_PLAN = Plan(tokens=7, depth=4, branching=3, adaptive=True)
UNSUPPORTED_KEYS = ("norm_output", "norm_before_fc", "fc_norm")


def load(draft: ModelFolder, target: Target) -> Drafter:
    """Reads the original (SpecForge) layout and the speculators one."""
    raw, config = draft.raw_config, draft.config
    for key in UNSUPPORTED_KEYS:
        if raw.get(key):
            raise SpecserveError(f"{draft.path}: EAGLE3 heads with {key} are not supported")
    weights = StoredWeights(draft.checkpoint, target.backend.device)
    head = Eagle3Head(
        weights,
        config,
        target.model.config.hidden_size,
        prefix="midlayer." if "midlayer.hidden_norm.weight" in weights else "layers.0.",
        norm_before_residual=raw.get("norm_before_residual", "speculators_model_type" in raw),
    )
    embedding = target.model.network.embedding
    if "embed_tokens.weight" in weights:
        embedding = weights.linear("embed_tokens", config.vocab_size, config.hidden_size)
    output = weights.linear(
        "lm_head", raw.get("draft_vocab_size") or config.vocab_size, config.hidden_size
    )
    token_ids = torch.arange(output.rows)
    if "d2t" in weights:
        offsets = draft.checkpoint.read("d2t").long()
        if offsets.shape != token_ids.shape or (token_ids + offsets).min() < 0:
            raise SpecserveError(f"{draft.path}: d2t must lead from each row of lm_head to a token")
        token_ids += offsets
    network, taps = Network.of_head(head, embedding, output), eagle3_taps(draft, target.folder)
    return LearnedDrafter("eagle3", network, target, DEFAULT_PLAN, taps, token_ids)
