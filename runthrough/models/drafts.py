"""Which method a draft was made for, and whether it fits a target."""

import re
from collections.abc import Iterable
from functools import lru_cache

from runthrough.models.files import Json, ModelFiles, number

WHOLE_MODEL = "fast_draft"
_TAPS = "eagle_aux_hidden_state_layer_ids"
# An MTP layer is named as such, or has DeepSeek's projection or norms.
_MTP_TENSOR = re.compile(r"mtp|nextn|\.(?:eh_proj|enorm|hnorm)\.", re.IGNORECASE)
_EAGLE3_TENSOR = re.compile(r"(?:model\.)?(?:midlayer|layers\.0)\.hidden_norm\.weight")
# Every head has a projection, outside its layers, that takes in the target's states.
_HEAD_TENSOR = re.compile(r"(?:model\.)?\w*(?:fc|proj)\w*\.weight")


@lru_cache(maxsize=1024)
def method_of(draft: ModelFiles) -> str | None:
    """Returns `fast_draft`, `eagle`, `eagle3`, `dflash` or `mtp`, or None if that is unknown."""
    config = draft.decoder_config()
    if stated := config.get("speculators_model_type"):
        return stated if stated in ("eagle", "eagle3", "dflash", "mtp") else None
    architecture = str(config.get("architectures")).lower()
    if named := next((each for each in ("eagle3", "dflash") if each in architecture), None):
        return named
    if "backbone_hidden_size" in config and "assistant" in architecture:
        return "mtp"
    layers = number(config, "num_hidden_layers", "n_layer")
    if "draft_vocab_size" in config and "llamaforcausallm" in architecture and layers == 1:
        return "eagle3"
    tensors = draft.tensors()
    if any(map(_EAGLE3_TENSOR.fullmatch, tensors)):
        return "eagle3"
    if "draft_vocab_size" in config:
        return None
    in_layers = [name for name in tensors if re.search(r"\.\d+\.", name)]
    if in_layers and all(map(_MTP_TENSOR.search, in_layers)):
        return "mtp"
    if any(map(_HEAD_TENSOR.fullmatch, tensors)):
        shape = _input_shape(draft)
        return "eagle" if shape and shape[1] == 2 * shape[0] and layers == 1 else None
    is_decoder = re.search("forcausallm|lmheadmodel", architecture) and "eagle" not in architecture
    return WHOLE_MODEL if is_decoder and layers and layers > 1 else None


def has_dflash_tensors(names: Iterable[str]) -> bool:
    """Its norm for the target's states is outside the layers, where EAGLE3's is inside."""
    return any(name.removeprefix("model.") == "hidden_norm.weight" for name in names)


@lru_cache(maxsize=1024)
def is_head(model: ModelFiles) -> bool:
    return method_of(model) not in (None, WHOLE_MODEL)


def has_mtp_layer(model: ModelFiles) -> bool | None:
    """The tensors decide, since a fine-tuned copy often keeps the config and drops the layer."""
    tensors, config = model.tensors(), model.decoder_config()
    if any(map(_MTP_TENSOR.search, tensors)):
        return True
    if any(re.search(r"mtp|nextn|\.gguf$", file, re.IGNORECASE) for file in model.files):
        return None
    layers = number(config, "num_hidden_layers", "n_layer")
    # Some families store it as one more ordinary layer.
    if not layers or any(f"layers.{layers}." in name for name in tensors):
        return None
    is_declared = any(value and re.search("mtp|nextn", key) for key, value in config.items())
    may_have = is_declared or any(file.endswith(".safetensors") for file in model.files)
    return None if may_have and not tensors else False


@lru_cache(maxsize=1024)
def misfit(target: ModelFiles, draft: ModelFiles, used_for: str | None = None) -> str | None:
    """Returns why no program could use this draft with this target, or None if none is known.

    A head with pickled weights may pose as a model of one layer. `used_for` then gives its method.
    """
    method = method_of(draft)
    if used_for in ("eagle", "eagle3") and draft.decoder_config().get("num_hidden_layers") == 1:
        method = method or used_for
    if method == WHOLE_MODEL:
        return _tokenizer_misfit(target, draft)
    return _head_misfit(target.decoder_config(), draft, method) if method else None


def _head_misfit(target: Json, draft: ModelFiles, method: str) -> str | None:
    head, hidden_size = draft.decoder_config(), number(target, "hidden_size", "n_embd")
    width = number(head, "target_hidden_size", "backbone_hidden_size", "hidden_size")
    taps = tapped_layers(head)
    streams = number(target, "hc_mult", "hc_count") or 1  # A head may read all residual streams.
    if width and hidden_size and width not in (hidden_size, streams * hidden_size):
        # A head may be narrower than its target without saying so in its config.
        shape = _input_shape(draft) if "target_hidden_size" not in head else None
        if not shape or shape[1] != len(taps or "123") * hidden_size or method != "eagle3":
            return f"it reads hidden states of size {width}, and the target's have {hidden_size}"
    layers, last = number(target, "num_hidden_layers", "n_layer"), max(taps, default=0)
    if layers and last > layers:
        return f"it reads layer {last}, and the target has {layers} layers"
    ours, theirs = number(target, "vocab_size"), number(head, "vocab_size")
    # Vocabularies are padded to different multiples, so only a large difference counts.
    if ours and theirs and abs(ours - theirs) > 0.01 * ours + 128:
        return f"its vocabulary has {theirs} tokens, and the target's has {ours}"
    return None


def _tokenizer_misfit(target: ModelFiles, draft: ModelFiles) -> str | None:
    ours, theirs = target.vocabulary(), draft.vocabulary()
    if not (ours and theirs):
        return None
    # Models of one family rename a few reserved tokens, and add a few at the end.
    moved = sum(theirs.get(token) != index for token, index in ours.items())
    if moved > 0.05 * len(ours):
        return f"its tokenizer gives other ids to {moved} of the target's {len(ours)} tokens"
    return None


def tapped_layers(head: Json) -> list[int]:
    """Returns the target's layers that the head reads, if its config lists them."""
    sections = [head, head.get("eagle_config"), head.get("dflash_config")]
    found = (
        section.get(key)
        for section in sections
        for key in (_TAPS, "aux_hidden_state_layer_ids", "target_layer_ids")
        if isinstance(section, dict)
    )
    taps = next((each for each in found if isinstance(each, list)), [])
    return [each for each in taps if type(each) is int]


def _input_shape(head: ModelFiles) -> list[int] | None:
    """Returns the shape of the matrix that takes in the target's states."""
    for name, file in head.tensors().items():
        if name in ("fc.weight", "model.fc.weight") and file.endswith(".safetensors"):
            shape = head.shapes(file).get(name, [])
            return shape if [*map(type, shape)] == [int, int] else None
    return None
