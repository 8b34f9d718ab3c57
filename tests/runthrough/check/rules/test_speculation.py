import pytest

from tests.runthrough.checked import block, found

OVMS_EXPORT = """# Speculative decoding
```bash
mkdir models && curl -O example.com/export_model.py
python export_model.py text_generation --source_model a/b --draft_source_model a/small
```
"""
MTP = """vllm serve a/b -sc '{"method": "mtp", "num_speculative_tokens": 1}'"""


@pytest.mark.parametrize(
    ("options", "loads_draft"),
    [
        ("--model_path models/a/b --model_name b", True),
        ("--model_path models/a/b --model_name b --target_device CPU --rest_workers 2", True),
        ("--config_path config.json", True),
        ("--model_path models/a/b --model_name b --task text_generation", False),
        ("--model_path models/a/b --model_name b --cache_size 2", False),
        (
            "--model_path models/a/b --model_name b --cache_size 2 --draft_source_model a/small",
            True,
        ),
        ("--source_model a/b --model_repository_path models", False),
    ],
)
def test_when_ovms_loads_a_draft_recorded_at_export(options, loads_draft):
    expected = [] if loads_draft else ["7 missing-draft"]
    assert found(OVMS_EXPORT + block(f"ovms --rest_port 8000 {options}")) == expected


@pytest.mark.parametrize(
    "text",
    [
        f"## MTP\n{block('vllm serve a/b')}{block(MTP)}",
        f"## MTP\nFirst a baseline:\n{block('vllm serve a/b')}",
        f"# MTP\n## Serve\n{block('vllm serve a/b')}## Faster\n{block(MTP)}",
        f"## MTP\n{block('vllm serve a/b --config mtp.yaml')}",
        f"The model supports MTP. Start it:\n{block('vllm serve a/b')}",
    ],
)
def test_a_baseline_is_fine(text):
    assert found(text) == []


def test_an_unrelated_negation_announces_no_baseline():
    text = f"## MTP\nStart it on the CPU only, with no container:\n{block('vllm serve a/b')}"
    assert found(text) == ["4 missing-draft"]


@pytest.mark.parametrize(
    ("draft", "directive", "expected"),
    [
        ("--draft_model_path a-eagle3", "", []),
        ("", "<!-- runthrough: baseline -->", []),
        ("", "", ["7 missing-draft"]),
        ("--draft_model_path a-eagle", "", ["7 missing-path"]),
        ("--draft_model_path .", "", ["7 wrong-draft"]),
    ],
)
def test_specserve_loads_only_the_draft_that_it_is_told_to(draft, directive, expected):
    script = f"""
        specserve export --source_model a/b --draft_source_model a/eagle3 --model_repository_path m
        specserve serve --model_path m/a/b --model_name b --rest_port 80 {draft}
    """
    assert (
        found(f"---\nrunthrough: {{method: eagle3}}\n---\n{directive}\n{block(script)}") == expected
    )


@pytest.mark.parametrize(
    ("draft", "fields", "refused"),
    [
        ("small", '"num_assistant_tokens": 0', True),
        ("eagle3", '"num_assistant_tokens": 0', False),
        ("small", '"assistant_confidence_threshold": 0.4', False),
        ("small", '"assistant_confidence_threshold": 0.4, "num_assistant_tokens": 2', True),
        ("small", '"tree_depth": 2', True),
        ("eagle3", '"tree_depth": 2, "branching_factor": 2, "num_assistant_tokens": 6', False),
        ("eagle3", '"tree_depth": 2, "branching_factor": 2, "num_assistant_tokens": 7', True),
    ],
)
def test_parameters_that_a_method_refuses(draft, fields, refused):
    script = f"""
        ovms --rest_port 80 --source_model a/b --model_repository_path . \\
          --draft_source_model a/{draft}
        curl localhost/v3/completions -d '{{"model": "a/b", "prompt": "", {fields}}}'
    """
    assert found(block(script)) == (["4 refused-parameter"] if refused else [])
