"""Tells from a draft's files which method it is for, and whether it fits a target."""

import filecmp
import logging

from specserve.drafters.head_configs import (
    TAPS_KEY,
    dflash_options,
    dflash_taps,
    eagle3_options,
    eagle3_prefix,
    eagle3_taps,
    misfit,
)
from specserve.errors import SpecserveError
from specserve.files import Json
from specserve.models.architectures import unsupported_method
from specserve.models.checkpoint import MTP_FILE, Checkpoint
from specserve.models.folder import ModelFolder
from specserve.models.mtp_layouts import find_mtp_layer

log = logging.getLogger(__name__)
# What a tensor's name gives away about an MTP layer
UNSUPPORTED_MTP = {".experts.": "is a mixture of experts", ".kv_b_proj.": "has latent attention"}
BLOCK_SIZES = range(2, 1025)
UNSUPPORTED_DFLASH = (
    "projector_type",  # Domino's and DSpark's, in configs that otherwise say DFlash
    "shift_label",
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
    if method := head_method(draft):
        checks = {"dflash": _check_dflash, "eagle3": _check_eagle3, "mtp": _check_mtp_head}
        checks[method](draft, target)
        return method
    config = draft.config
    _check_vocabulary(draft, target)
    if config.context < target.config.context:
        log.warning("The draft's context is %d tokens: it sees a text's end.", config.context)
    return "fast_draft"


def head_method(folder: ModelFolder) -> str | None:
    """Returns None for a whole model."""
    _, checkpoint = folder.config, folder.checkpoint  # The config may refuse it by name.
    if "hidden_norm.weight" in checkpoint or "dflash_config" in folder.raw_config:
        return "dflash"
    if "fc.weight" in checkpoint or eagle3_prefix(checkpoint):
        return "eagle3"
    is_mtp = "model.norm.weight" not in checkpoint and mtp_projection(checkpoint)
    return "mtp" if is_mtp else None


def check_is_model(folder: ModelFolder) -> None:
    """Refuses a head that was given in its model's place."""
    if head_method(folder):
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
    _check_fusing_head(draft, target, len(eagle3_taps(draft, target)), TAPS_KEY)


def _check_dflash(draft: ModelFolder, target: ModelFolder) -> None:
    options, config = dflash_options(draft), draft.config
    unsupported: Json = {key: options.get(key) for key in UNSUPPORTED_DFLASH}
    unsupported["is_neox_style off"] = options.get("is_neox_style") is False
    _refuse_features(draft, "DFlash", unsupported)
    for key, allowed in (("mask_token_id", range(config.vocab_size)), ("block_size", BLOCK_SIZES)):
        if type(options.get(key)) is not int or options[key] not in allowed:
            kind = f"an integer from {allowed[0]} to {allowed[-1]}"
            raise SpecserveError(f"{draft.path}: the config needs {key} as {kind}")
    for key in ("causal", "is_causal"):
        if not isinstance(options.get(key), bool | None):
            raise SpecserveError(f"{draft.path}: the config needs {key} as true or false")
    if f"layers.{config.layers}.input_layernorm.weight" in draft.checkpoint:
        raise SpecserveError(f"{draft.path}: the weights have more layers than num_hidden_layers")
    _check_fusing_head(draft, target, len(dflash_taps(draft, target)), "target_layer_ids")


def _refuse_features(draft: ModelFolder, method: str, has_feature: Json) -> None:
    if feature := next(filter(has_feature.get, has_feature), None):
        raise SpecserveError(f"{draft.path}: {method} heads with {feature} are not supported")


def _check_fusing_head(draft: ModelFolder, target: ModelFolder, taps: int, key: str) -> None:
    if len(shape := draft.checkpoint.shapes.get("fc.weight", ())) != 2:
        raise SpecserveError(f"the weights in {draft.path} have no matrix fc.weight")
    states, rest = divmod(shape[1], target.config.hidden_size)
    if not rest and states != taps and draft.config.hidden_size == target.config.hidden_size:
        raise SpecserveError(f"{draft.path}: fc.weight reads {states} layers; list them in {key}")
    _check_head(draft, target, shape[1] // taps)


def _check_mtp_head(draft: ModelFolder, target: ModelFolder) -> None:
    _check_mtp(draft.checkpoint)
    _check_head(draft, target, draft.config.hidden_size)


def _check_mtp(checkpoint: Checkpoint) -> None:
    for part, feature in UNSUPPORTED_MTP.items():
        if any(part in name for name in checkpoint.shapes):
            raise SpecserveError(
                f"{checkpoint.folder}: the MTP layer {feature}, which is not supported"
            )


def _check_head(draft: ModelFolder, target: ModelFolder, width: int) -> None:
    if width != target.config.hidden_size:
        ours = target.config.hidden_size
        raise misfit(draft, target, f"it reads states of size {width}, and the model's are {ours}")
    size = draft.config.vocab_size
    if not target.vocab_size <= size <= target.config.vocab_size * 1.01 + 128:  # Padding differs.
        ours = target.vocab_size
        raise misfit(draft, target, f"its vocabulary has {size} tokens, and the model's {ours}")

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
        raise misfit(draft, target, f"their tokenizers differ, for example on {differing!r}")
    # Gemma 3's small models lack the last token of its large ones, which stands for an image.
    if not target.tokenizer.added_tokens.issuperset(range(shared, target.vocab_size)):
        sizes = f"{draft.vocab_size} tokens, and the model's {target.vocab_size}"
        raise misfit(draft, target, f"its vocabulary has {sizes}")
