"""Fast draft: a small model with the target's tokenizer writes ahead on its own."""

from specserve.drafters.base import Drafter, Target
from specserve.drafters.learned import LearnedDrafter
from specserve.drafters.plan import Plan
from specserve.models.folder import ModelFolder
from specserve.models.network import Network
from specserve.models.weights import StoredWeights

DEFAULT_PLAN = Plan(tokens=7, depth=7, branching=2, adaptive=True)


def load(draft: ModelFolder, target: Target) -> Drafter:
    weights = StoredWeights(draft.checkpoint, target.backend.device)
    network = Network.of_decoder(draft.config, weights)
    return LearnedDrafter("fast_draft", network, target, DEFAULT_PLAN)
