"""Tells from a draft's files which method it is for, and whether it fits a target."""

import filecmp
import logging

from specserve.errors import SpecserveError
from specserve.files import Json
from specserve.models.architectures import section, unsupported_method
from specserve.models.checkpoint import MTP_FILE, Checkpoint
from specserve.models.config import LAST_OUTPUT
from specserve.models.folder import ModelFolder
from specserve.models.mtp_layouts import find_mtp_layer

log = logging.getLogger(__name__)
TAPS_KEY = "eagle_aux_hidden_state_layer_ids"
EAGLE3_PREFIXES = ("midlayer.", "layers.0.")
# What a tensor's name gives away about an MTP layer
UNSUPPORTED_MTP = {".experts.": "is a mixture of experts", ".kv_b_proj.": "has latent attention"}
UNSUPPORTED_DFLASH = (
    "sample_from_anchor",
    "use_swa",
    "attention_sink_bias",
    "attention_value_scale",
)


def identify(draft: ModelFolder, target: ModelFolder) -> str:
    """Returns the method, or raises if the draft was made for another method or target."""
    if draft is target:
        _check_mtp(mtp_checkpoint(target))
        return "mtp"
    config, checkpoint = draft.config, draft.checkpoint  # The config may refuse it by name.
    if _is_dflash_head(checkpoint):
        _check_dflash(draft, target)
        return "dflash"
    if _is_eagle_head(checkpoint):
        _check_eagle3(draft, target)
        return "eagle3"
    if _is_mtp_head(checkpoint):
        _check_mtp(checkpoint)
        _check_head(draft, target, config.hidden_size)
        return "mtp"
    _check_vocabulary(draft, target)
    if config.context < target.config.context:
        log.warning("The draft's context is %d tokens: longer texts get no draft.", config.context)
    return "fast_draft"


def check_is_model(folder: ModelFolder) -> None:
    """Refuses a head that was given in its model's place."""
    _, checkpoint = folder.config, folder.checkpoint  # The config may refuse it by name.
    if _is_eagle_head(checkpoint) or _is_mtp_head(checkpoint):
        made_for = folder.raw_config.get("target_model") or "the model that it was made for"
        raise SpecserveError(
            f"{folder.name} is a draft head, and cannot run alone; "
            f"give it as the draft, and {made_for} as the model"
        )


def mtp_projection(checkpoint: Checkpoint) -> str | None:
    """The name of the first MTP layer's projection."""
    found = find_mtp_layer(checkpoint.shapes)
    return f"{found[0]}{found[1].projection}.weight" if found else None


def mtp_checkpoint(folder: ModelFolder) -> Checkpoint:
    if (folder.path / MTP_FILE).exists():
        return Checkpoint([folder.path / MTP_FILE])
    if mtp_projection(folder.checkpoint):
        return folder.checkpoint
    raise SpecserveError(
        f"{folder.path} has no MTP head; export the model with one as --draft_source_model"
    )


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
        raise _misfit(draft, target, f"it reads layers {ids}, and the model has {layers}")
    return tuple(LAST_OUTPUT if tap == layers else tap for tap in taps)


def _is_dflash_head(checkpoint: Checkpoint) -> bool:
    return "fc.weight" in checkpoint and "hidden_norm.weight" in checkpoint


def _is_eagle_head(checkpoint: Checkpoint) -> bool:
    """Also true of a DFlash head."""
    return "fc.weight" in checkpoint or bool(eagle3_prefix(checkpoint))


def _is_mtp_head(checkpoint: Checkpoint) -> bool:
    return "model.norm.weight" not in checkpoint and bool(mtp_projection(checkpoint))


def _check_eagle3(draft: ModelFolder, target: ModelFolder) -> None:
    checkpoint, options = draft.checkpoint, eagle3_options(draft)
    if not eagle3_prefix(checkpoint):  # It has an `fc` too, and may pose as a Llama.
        raise unsupported_method("EAGLE-1", draft.path)
    unsupported = {
        "more than one layer": any(name.startswith("layers.1.") for name in checkpoint.shapes),
        "a mixture of experts": any(".experts." in name for name in checkpoint.shapes),
        "use_aux_hidden_state off": options.get("use_aux_hidden_state") is False,
        "both fc_norm and norm_before_fc": options.get("fc_norm") and options.get("norm_before_fc"),
    }
    _refuse_features(draft, "EAGLE3", unsupported)
    _check_head(draft, target, _fused_width(draft) // len(eagle3_taps(draft, target)))


def _check_dflash(draft: ModelFolder, target: ModelFolder) -> None:
    options = dflash_options(draft)
    unsupported: Json = {key: options.get(key) for key in UNSUPPORTED_DFLASH}
    unsupported["is_neox_style off"] = options.get("is_neox_style") is False
    _refuse_features(draft, "DFlash", unsupported)
    _check_head(draft, target, _fused_width(draft) // len(dflash_taps(draft, target)))


def _refuse_features(draft: ModelFolder, method: str, has_feature: Json) -> None:
    if feature := next(filter(has_feature.get, has_feature), None):
        raise SpecserveError(f"{draft.path}: {method} heads with {feature} are not supported")


def _fused_width(draft: ModelFolder) -> int:
    if len(shape := draft.checkpoint.shapes.get("fc.weight", ())) != 2:
        raise SpecserveError(f"the weights in {draft.path} have no matrix fc.weight")
    return shape[1]


def _check_mtp(checkpoint: Checkpoint) -> None:
    for part, feature in UNSUPPORTED_MTP.items():
        if any(part in name for name in checkpoint.shapes):
            raise SpecserveError(
                f"{checkpoint.folder}: the MTP layer {feature}, which is not supported"
            )


def _check_head(draft: ModelFolder, target: ModelFolder, width: int) -> None:
    if width != target.config.hidden_size:
        ours = target.config.hidden_size
        raise _misfit(draft, target, f"it reads states of size {width}, and the model's are {ours}")
    size = draft.config.vocab_size
    if not target.vocab_size <= size <= target.config.vocab_size * 1.01 + 128:  # Padding differs.
        ours = target.vocab_size
        raise _misfit(draft, target, f"its vocabulary has {size} tokens, and the model's {ours}")

    if (made_for := draft.raw_config.get("target_model", target.name)) != target.name:
        log.warning("The draft was trained for %s: fewer guesses may be accepted.", made_for)


def _check_vocabulary(draft: ModelFolder, target: ModelFolder) -> None:
    same_tokenizer, _, _ = filecmp.cmpfiles(draft.path, target.path, ["tokenizer.json"], False)
    if same_tokenizer and draft.config.vocab_size >= target.vocab_size:
        return  # This is the usual case, and loading a second tokenizer is slow.
    ours, theirs = target.tokenizer.vocabulary, draft.tokenizer.vocabulary
    # Models of one family may differ in a few added tokens at the end.
    shared = min(target.vocab_size, draft.vocab_size)
    differing = next((t for t, i in ours.items() if i < shared and theirs.get(t) != i), None)
    if differing is not None:
        raise _misfit(draft, target, f"their tokenizers differ, for example on {differing!r}")
    # Gemma 3's small models lack the last token of its large ones, which stands for an image.
    if not target.tokenizer.added_tokens.issuperset(range(shared, target.vocab_size)):
        sizes = f"{draft.vocab_size} tokens, and the model's {target.vocab_size}"
        raise _misfit(draft, target, f"its vocabulary has {sizes}")


def _misfit(draft: ModelFolder, target: ModelFolder, reason: str) -> SpecserveError:
    made_for = draft.raw_config.get("target_model")
    other = f"another target ({made_for})" if made_for else "another target"
    return SpecserveError(
        f"the draft {draft.name} was made for {other}, not {target.name}: {reason}"
    )
