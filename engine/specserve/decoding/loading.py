"""Loads the weights, and puts an engine together."""

import logging

import torch

from specserve.backends.base import Backend, Pass, Segment
from specserve.backends.choice import choose_backend
from specserve.decoding.engine import Engine
from specserve.decoding.settings import Limits
from specserve.decoding.speculation import LOOKUP_FIRST, Speculation
from specserve.drafters import dflash, eagle3, fast_draft, mtp
from specserve.drafters.base import Drafter, Target
from specserve.drafters.chained import ChainedDrafter
from specserve.drafters.ngram import NgramDrafter
from specserve.errors import SpecserveError
from specserve.models.folder import ModelFolder
from specserve.models.network import Network
from specserve.models.weights import StoredWeights
from specserve.sampling.sampler import Sampler
from specserve.sampling.settings import SamplingMode

log = logging.getLogger(__name__)
LOADERS = {
    "fast_draft": fast_draft.load,
    "eagle3": eagle3.load,
    "mtp": mtp.load,
    "dflash": dflash.load,
}


def load_engine(
    folder: ModelFolder,
    speculation: Speculation | None = None,
    limits: Limits | None = None,
    backend: Backend | None = None,
    mode: SamplingMode = SamplingMode.FULL,
    capture: bool = True,
    learn_costs: bool = False,
) -> Engine:
    """With `learn_costs`, the steps' times size the drafts, which then differ between runs."""
    config, sampler = folder.config, Sampler(mode, folder.vocab_size, capture)
    backend = backend or choose_backend()
    log.info(
        "Loading %s: %s weights on %s, config format %s",
        *(folder.name, folder.checkpoint.weight_format, backend.device, folder.config_format),
    )
    log.info("Back end: %s", backend.describe())
    network = Network.of_decoder(config, StoredWeights(folder.checkpoint, backend.device))
    target = Target(folder, backend, backend.load(network), sampler)
    drafter = whole = _load_drafter(speculation, target) if speculation else None
    if drafter and speculation and speculation.config.is_chain:
        whole = ChainedDrafter(NgramDrafter(*speculation.config.lookup), drafter)
    engine = Engine(target, whole, limits or Limits(), learn_costs)
    _warm_up(target, drafter)
    return engine


@torch.inference_mode()
def _warm_up(target: Target, drafter: Drafter | None) -> None:
    """Weights are read from disk when they are first used. No request should wait for that."""
    logits = target.model.forward(Pass([0], [Segment(target.model.new_cache(), 1)])).logits
    if logits[:, : target.folder.vocab_size].isnan().any():
        raise SpecserveError(
            f"the model in {target.folder.path} gives logits that are NaN: its weights are damaged"
        )
    if drafter and (model := drafter.model):
        states = torch.zeros(1, model.config.hidden_size, device=model.device)
        model.forward(Pass([0], [Segment(model.new_cache(), 1)], states=states))


def _load_drafter(speculation: Speculation, target: Target) -> Drafter:
    if (draft := speculation.draft) is None:
        return NgramDrafter(*speculation.config.lookup)
    log.info("Loading the draft in %s, config format %s", draft.path, draft.config_format)
    return LOADERS[speculation.method.removeprefix(LOOKUP_FIRST)](draft, target)
