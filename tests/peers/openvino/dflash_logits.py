"""Prints a DFlash head's logits for one block, as transformers and optimum-intel compute them.

Arguments: the model's folder, the head's folder, the text as JSON, and the number of masks.
"""

import json
import sys

import torch
from optimum.exporters.openvino.model_patcher import Qwen3DFlashDraftModel
from transformers import AutoModelForCausalLM

torch.set_grad_enabled(False)
target = AutoModelForCausalLM.from_pretrained(sys.argv[1], dtype=torch.float32)
head = Qwen3DFlashDraftModel.from_pretrained(sys.argv[2], dtype=torch.float32)
(*context, last), masks = json.loads(sys.argv[3]), int(sys.argv[4])

states = target(torch.tensor([context]), output_hidden_states=True).hidden_states
features = head(
    position_ids=torch.arange(len(context) + 1 + masks)[None],
    noise_embedding=target.model.embed_tokens(
        torch.tensor([[last, *[head.mask_token_id] * masks]])
    ),
    hidden_states=torch.cat([states[layer + 1] for layer in head.target_layer_ids], -1),
    use_cache=False,
).last_hidden_state
print(json.dumps(target.lm_head(features[0, -masks:]).tolist()))
