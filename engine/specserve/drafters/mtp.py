"""Multi-token prediction: one more layer after the target's last, sharing its output layer."""

from specserve.drafters.base import Drafter, Target
from specserve.drafters.identify import mtp_checkpoint
from specserve.drafters.learned import LearnedDrafter
from specserve.drafters.plan import Plan
from specserve.drafters.vocabulary import shortlist
from specserve.errors import SpecserveError
from specserve.models.folder import ModelFolder
from specserve.models.heads import MtpHead
from specserve.models.mtp_layouts import find_mtp_layer
from specserve.models.network import Network
from specserve.models.weights import StoredWeights

DEFAULT_PLAN = Plan(tokens=7, depth=4, branching=3, adaptive=True)
SHORTLIST = "draft_token_ids"  # Ours alone: the only tokens worth scoring.


def load(draft: ModelFolder, target: Target) -> Drafter:
    """The layer has the sizes of the target's own, and the first is reused at every depth."""
    shared, checkpoint = target.model.network, mtp_checkpoint(draft)
    if not (found := find_mtp_layer(checkpoint.shapes)):
        raise SpecserveError(f"{checkpoint.files[0]} holds no MTP layer")
    prefix, layout = found
    weights, config = StoredWeights(checkpoint, target.backend.device), shared.config
    head, shape = MtpHead(weights, config, prefix, layout), (config.vocab_size, config.hidden_size)
    embedding, output, token_ids = shared.embedding, shared.output, None
    if f"{prefix}embed_tokens.weight" in weights:
        embedding = weights.linear(f"{prefix}embed_tokens", *shape)
    if f"{prefix}shared_head.head.weight" in weights:
        output = weights.linear(f"{prefix}shared_head.head", *shape)
    elif SHORTLIST in weights:
        token_ids = checkpoint.read(SHORTLIST).flatten().long().sort().values
        output = shortlist(weights, SHORTLIST, token_ids, output)
    network = Network.of_head(head, embedding, output)
    return LearnedDrafter("mtp", network, target, DEFAULT_PLAN, (config.layers,), token_ids)
