"""Runs in vLLM's environment, and saves what it derives from each architecture's defaults."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

from transformers import AutoConfig
from transformers.models.auto import modeling_auto
from vllm.config.model import _get_and_verify_max_len
from vllm.transformers_utils import model_arch_config_convertor as convertors
from vllm.transformers_utils.config import get_hf_text_config


def limits(model_type):
    config = AutoConfig.for_model(model_type)
    text = get_hf_text_config(config)
    own = convertors.MODEL_ARCH_CONFIG_CONVERTORS.get(model_type)
    convertor = (own or convertors.ModelArchConfigConvertorBase)(config, text)
    sizes = SimpleNamespace(derived_max_model_len_and_key=convertor.derive_max_model_len_and_key())
    return {
        "config": json.loads(config.to_json_string()),
        "context": _get_and_verify_max_len(text, sizes, None, None, False, None),
        "heads": convertor.get_total_num_attention_heads(),
    }


found = {}
for model_type in (
    modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
    | modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
):
    try:
        found[model_type] = limits(model_type)
    except Exception as error:  # A few architectures have no default config.
        print(f"{model_type}: {error}", file=sys.stderr)
Path(sys.argv[1]).write_text(json.dumps(found))
