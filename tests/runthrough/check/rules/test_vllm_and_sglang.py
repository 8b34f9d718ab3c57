"""What `check` knows of vLLM and SGLang with neither installed."""

import pytest

from runthrough.check.checking import check_page
from runthrough.pages import parse_page

VLLM = "vllm serve acme/chat --speculative-config '{{{}}}'".format
SGLANG = "python -m sglang.launch_server --model-path acme/chat --speculative-algorithm "
COUNT = '"num_speculative_tokens": 2'
DRAFT = "STANDALONE --speculative-draft-model-path acme/small"


def messages(command):
    return [each.message for each in check_page(parse_page(f"```bash\n{command}\n```\n")).findings]


@pytest.mark.parametrize(
    "command",
    [
        "vllm serve acme/chat --disable-log-requests --disable-prefix-caching",
        VLLM(f'"method": "dspark", {COUNT}'),
        VLLM(f'"method": "eagle3", "subfolder": "head", {COUNT}'),
        VLLM('"method": "ngram", "num-speculative-tokens": 2'),
        VLLM('"method": "ngram"') + " --spec-tokens 2",
        VLLM('"method": "suffix"'),
        SGLANG + "NEXTN",
        SGLANG + "NGRAM --speculative-num-draft-tokens 8",
        SGLANG + DRAFT + " --speculative-num-steps 3 --speculative-eagle-topk 1",
    ],
)
def test_a_sound_command_has_no_finding(command):
    assert messages(command) == []


@pytest.mark.parametrize(
    ("command", "said"),
    [
        (VLLM(f'"method": "mlp_speculator", {COUNT}'), "no method `mlp_speculator`"),
        (VLLM(f'"method": "mtp", "warm_up": true, {COUNT}'), "0.36.0 has no key `warm_up`"),
        (VLLM(f'"method": "mtp", "tensor_parallel_size": 1, {COUNT}'), "no key `tensor_parallel"),
        (VLLM('"method": "ngram", "prompt_lookup_max": 4'), "needs `num_speculative_tokens`"),
        (SGLANG + DRAFT + " --speculative-num-draft-tokens 4", "needs `--speculative-num-steps`"),
        (SGLANG + "eagle --speculative-num-steps 3", "needs `--speculative-eagle-topk`"),
    ],
)
def test_a_faulty_command_has_one_finding(command, said):
    (message,) = messages(command)
    assert said in message
