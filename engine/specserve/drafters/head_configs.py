"""What the config of an EAGLE3 or DFlash head says, in any of its published layouts."""

from specserve.errors import SpecserveError
from specserve.files import Json
from specserve.models.architectures import section
from specserve.models.checkpoint import Checkpoint
from specserve.models.config import LAST_OUTPUT
from specserve.models.folder import ModelFolder

TAPS_KEY = "eagle_aux_hidden_state_layer_ids"
EAGLE3_PREFIXES = ("midlayer.", "layers.0.")


def default_taps(layers: int) -> tuple[int, ...]:
    return (min(2, layers - 1), layers // 2, max(layers - 3, 0))


def eagle3_prefix(checkpoint: Checkpoint) -> str | None:
    return next((p for p in EAGLE3_PREFIXES if f"{p}hidden_norm.weight" in checkpoint), None)


def eagle3_options(draft: ModelFolder) -> Json:
    return draft.raw_config | section(draft.raw_config, "eagle_config", draft.path)


def eagle3_taps(draft: ModelFolder, target: ModelFolder) -> tuple[int, ...]:
    """vLLM's top-level ids name layers by their inputs. SGLang's, in `eagle_config`, by outputs."""
    if ids := draft.raw_config.get(TAPS_KEY):
        return _taps(draft, target, TAPS_KEY, ids, shift=0)
    if ids := eagle3_options(draft).get(TAPS_KEY):
        return _taps(draft, target, TAPS_KEY, ids, shift=1)
    return default_taps(target.config.layers)


def dflash_options(draft: ModelFolder) -> Json:
    return draft.raw_config | section(draft.raw_config, "dflash_config", draft.path)


def dflash_taps(draft: ModelFolder, target: ModelFolder) -> tuple[int, ...]:
    """The speculators layout names layers by their inputs, and the original by their outputs."""
    options = dflash_options(draft)
    if ids := options.get(key := "aux_hidden_state_layer_ids"):
        return _taps(draft, target, key, ids, shift=0)
    # With no list, upstream spreads one tap for each of the head's layers evenly.
    count, layers = draft.config.layers, target.config.layers
    even = [round(1 + at * (layers - 4) / (count - 1)) for at in range(count) if count > 1]
    ids = options.get(key := "target_layer_ids") or even or [layers // 2]
    return _taps(draft, target, key, ids, shift=1)


def _taps(
    draft: ModelFolder, target: ModelFolder, key: str, ids: object, shift: int
) -> tuple[int, ...]:
    if not isinstance(ids, list) or not all(isinstance(each, int) for each in ids):
        raise SpecserveError(f"{draft.path}: the config needs {key} as a list of integers")
    taps, layers = [each + shift for each in ids], target.config.layers
    if min(taps) < 0 or max(taps) > layers:
        raise misfit(draft, target, f"it reads layers {ids}, and the model has {layers}")
    return tuple(LAST_OUTPUT if tap == layers else tap for tap in taps)


def misfit(draft: ModelFolder, target: ModelFolder, reason: str) -> SpecserveError:
    made_for = draft.raw_config.get("target_model")
    other = f"another target ({made_for})" if made_for else "another target"
    return SpecserveError(
        f"the draft {draft.name} was made for {other}, not {target.name}: {reason}"
    )
