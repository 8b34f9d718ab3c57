import pytest

from tests.runthrough.checked import block, found

CONFIG = '{"method": "ngram", "num_speculative_tokens": 3}'
SERVE = f"vllm serve acme/chat-7B -tp 2 --port 9000 -sc '{CONFIG}'"
BENCH = "vllm bench serve --model a/b --num-prompts 1000 --max-concurrency 4 --input-len 8192"


@pytest.mark.parametrize(
    ("sentence", "right", "wrong", "command", "rule"),
    [
        ("Draft {} tokens in a step:", "three", "five", SERVE, "prose-number"),
        ("Start it on port {}:", "9000", "8000", SERVE, "prose-number"),
        ("You can run it on {} GPU:", "2x", "a single", SERVE, "prose-number"),
        ("Send {} requests, 4 at a time:", "1,000", "100", BENCH, "prose-number"),
        ("Use a concurrency of {}:", "4", "8", BENCH, "prose-number"),
        ("Each has {} input tokens:", "8k", "4k", BENCH, "prose-number"),
        ('Here, `"num_speculative_tokens": {}` sets the depth.', "3", "2", SERVE, "prose-setting"),
        ("Serve `acme/{}`:", "chat-7B", "coder-7B", SERVE, "prose-model"),
        ("## The {} model", "7B", "70B", SERVE, "prose-model"),
    ],
)
def test_text_against_its_command(sentence, right, wrong, command, rule):
    assert found(f"{sentence.format(right)}\n{block(command)}") == []
    assert found(f"{sentence.format(wrong)}\n{block(command)}") == [f"3 {rule}"]


def test_a_comment_against_its_command():
    script = "# TP=2\nvllm serve a/b -tp 2\n\n# on 4 GPUs\nvllm serve a/b -tp 8"
    assert found(block(script)) == ["6 prose-number"]


@pytest.mark.parametrize(
    "sentence",
    [
        "You can raise this to 5 speculative tokens:",
        "By default the server listens on port 8000:",
        "Draft up to 8 tokens, or 16 draft tokens on larger cards:",
        "If memory is short, use `acme/chat-3B` instead:",
        "It has TCP/IP and read/write support:",
        "Start it for prefill/decode-heavy work, in the `rocm/vllm-dev:nightly` image:",
        "Start it on two nodes with a single GPU in each:",
    ],
)
def test_a_choice_is_not_a_promise(sentence):
    assert found(f"{sentence}\n{block(SERVE)}") == []


def test_a_bold_label_promises_its_device_to_each_tab_below():
    pull = "ovms --pull --source_model a/b --model_repository_path . --target_device {}".format
    text = (
        f"**GPU**\n/// tab | A\n{block(pull('GPU.1'))}///\n/// tab | B\n{block(pull('NPU'))}///\n"
    )
    assert found(text) == ["9 prose-device"]


@pytest.mark.parametrize(
    ("sentence", "findings"),
    [
        ("With `--enforce-eager`, it starts sooner:", ["6 lost-setting"]),
        ("Here `seed=1` fixes the answer:", ["6 lost-setting"]),
        ("With `--port`, it listens elsewhere:", []),
        ("Now leave out `--enforce-eager`:", []),
        ("You can add `--enforce-eager` to this:", []),
        ("The last server had `--enforce-eager`. Start another:", []),
    ],
)
def test_a_setting_that_introduces_a_block_is_in_it(sentence, findings):
    text = f"{sentence}\n{block(SERVE)}"
    assert found(f"---\nrunthrough: {{python: shared}}\n---\n{text}") == findings
    assert found(text) == []
