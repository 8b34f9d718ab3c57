"""`check --ask-hub` refuses no context or parallel size that the real vLLM derives for a model."""

import json
import os
import subprocess
from pathlib import Path

from runthrough.models.files import number, with_decoder_on_top
from runthrough.models.limits import longest_context


def test_no_architecture_allows_more_than_its_config_is_read_to(peer_bin, tmp_path):
    settings = {"HF_HUB_OFFLINE": "1", "VLLM_TARGET_DEVICE": "cpu", "VLLM_NO_USAGE_STATS": "1"}
    command = [peer_bin / "python", Path(__file__).with_name("limits.py"), tmp_path / "limits.json"]
    subprocess.run(command, env=os.environ | settings, check=True)
    judged = 0
    for model_type, theirs in json.loads(command[-1].read_text()).items():
        config = with_decoder_on_top(theirs["config"])
        assert number(config, "num_attention_heads") in (None, theirs["heads"]), model_type
        if longest := longest_context(config):
            assert longest >= theirs["context"], model_type
            judged += 1
    assert judged > 200
