"""What the published MTP layers call their tensors."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class MtpLayout:
    projection: str
    token_norm: str
    state_norm: str
    final_norm: str
    state_first: bool = False  # The order in which the projection reads token and state
    layer: str = ""


MIMO = MtpLayout("input_proj", "token_layernorm", "hidden_layernorm", "final_layernorm", True)
MIMO_PREFIX = "model.mtp_layers.0."
DEEPSEEK = MtpLayout("eh_proj", "enorm", "hnorm", "shared_head.norm")
QWEN = MtpLayout("fc", "pre_fc_norm_embedding", "pre_fc_norm_hidden", "norm", layer="layers.0.")
SPECULATORS = replace(MIMO, state_first=False)
# Each with a pattern for its prefix. Only the prefix tells the first two apart.
_LAYOUTS = {
    SPECULATORS: r"mtp_layers\.0\.",
    MIMO: r".*\.",
    DEEPSEEK: r".*\.",
    QWEN: r"(.*\.)?mtp\.",
}


def find_mtp_layer(tensor_names: Iterable[str]) -> tuple[str, MtpLayout] | None:
    """The prefix and layout of the first MTP layer."""
    for name in sorted(tensor_names, key=lambda name: (len(name), name)):  # 9 comes before 10.
        for layout, prefix in _LAYOUTS.items():
            if found := re.fullmatch(rf"({prefix}){layout.projection}\.weight", name):
                return found[1], layout
    return None
