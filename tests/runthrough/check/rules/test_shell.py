import pytest

from tests.runthrough.checked import block, found


@pytest.mark.parametrize(
    ("language", "script", "expected"),
    [
        ("bash", "docker run -d --rm\n  acme/app:1 --x", ["2 missing-continuation"]),
        ("bash", "vllm serve a/b \\\n\n  --port 1", ["3 missing-continuation"]),
        ("bash", "vllm serve a/b \\\n  # --seed 1 \\\n  --port 1", ["3 missing-continuation"]),
        ("bash", "curl example.com\n  | jq .", ["2 missing-continuation"]),
        ("bash", "vllm serve a/b ^\n  --port 1", ["2 wrong-continuation"]),
        ("bash", "vllm serve a/b `\n  --port 1", ["2 wrong-continuation"]),
        ("powershell", "vllm serve a/b ^\n  --port 1", ["2 wrong-continuation"]),
        ("bat", "vllm serve a/b ^ \n  --port 1", ["2 space-after-continuation"]),
        ("bash", "export A=1 \\\nvllm serve a/b", ["2 dangling-continuation"]),
        ("bash", "uv pip install vllm \\\nvllm serve a/b", ["2 dangling-continuation"]),
        ("bash", "pip install -U \\\npip install b", ["2 dangling-continuation"]),
        ("bash", "pip install a>=1.2", ["2 unquoted-requirement?"]),
        ("bash", "python -m pip install a<2", ["2 unquoted-requirement"]),
        ("bat", "pip install a>=1.2", ["2 unquoted-requirement?"]),
        ("bash", "vllm serve a/b --port 1`", ["2 unclosed-quote"]),
        ("bash", "docker run -u $(id -u acme/app", ["2 unclosed-quote"]),
        ("bash", "cat > a <<END\nb", ["2 unclosed-quote"]),
        ("bat", 'curl example.com -H "A: b', ["2 unclosed-quote"]),
        ("bash", "vllm serve a/b\\\n--port 1", ["3 run-together"]),
        ("bash", "vllm serve a/b --enforce-eager--port 1", ["2 run-together"]),
        ("bash", "vllm serve a/b \\ --port 1", ["2 run-together"]),
        ("bash", "vllm serve a/b -port 1", ["2 misspelt-flag"]),
        ("bash", "docker run --gpu all acme/app", ["2 misspelt-flag"]),
        ("bash", "vllm serve a/b --max-num-seqs many", ["2 wrong-value"]),
        ("bash", "vllm serve a/b --enforce-eager true", ["2 stray-argument"]),
        ("bash", "vllm serve a/b --limit-mm-per-prompt image=2", ["2 invalid-json"]),
        ("bash", "vllm serve a/b --hf-overrides 3", ["2 invalid-json"]),
        ("bash", 'vllm serve a/b --new-config {"a":1}', ["2 invalid-json"]),
        ("bash", 'cat > a.json <<END\n{\n  "a": 1\n  "b": 2\n}\nEND', ["5 invalid-json"]),
        (
            "bash",
            "specserve export --source_model a/b --model_repository_path m --new",
            ["2 misspelt-flag"],
        ),
        ("bash", "M=a/b vllm serve $M", ["2 unset-variable"]),
        ("bat", "mkdir -p models", ["2 foreign-syntax"]),
        ("bat", "mkdir models/chat", ["2 foreign-syntax"]),
        ("bat", "export A=1", ["2 foreign-syntax"]),
        ("bat", "vllm serve ${HOME}/chat", ["2 foreign-syntax"]),
        ("bat", """curl example.com -d '{"a": 1}'""", ["2 foreign-syntax"]),
        ("bash", "set A=1", ["2 foreign-syntax"]),
        ("bash", "vllm serve models\\chat", ["2 foreign-syntax"]),
        ("powershell", "curl -s example.com", ["2 foreign-syntax?"]),
    ],
)
def test_faults(language, script, expected):
    assert found(block(script, language)) == expected


@pytest.mark.parametrize(
    ("language", "script"),
    [
        ("bash", "vllm serve a/b --tensor_parallel_size 2 --no-enable-prefix-caching -O3"),
        ("bash", "vllm serve a/b --a-flag-of-next-year 3 4 --limit-mm-per-prompt.video 0"),
        ("bash", "vllm bench serve --model a/b --random-input 10 --num-prompt 5"),
        ("bash", "vllm serve ... --enable-auto-tool-choice"),
        ("bash", "curl --http3 example.com && vllm serve a/b --dtype float8"),
        ("bash", "vllm serve a/b [--port 1] --new=--seed"),
        ("bash", "export A=1 \\\n  B=2"),
        ("bash", "apt install \\\n  git curl wget \\\n  python3 make"),
        ("bash", "pip install 'a>=1.2' > log.txt 2>&1"),
        ("bash", 'ARGS=(\n  --port 1\n)\nvllm serve a/b "${ARGS[@]}"'),
        ("bash", "docker run -itd -p8000:8000 --rm acme/app bash -c 'a\nb'"),
        ("bash", """curl example.com -d '{"a": "it'\\''s", "n": '$RANDOM'}'"""),
        (
            "bash",
            'ovms --configure --model_path /srv/a --extra_quantization_params "--sym"',
        ),
        ("shell", "(Worker pid=1) WARNING it isn't found\n============"),
        ("bat", "cd c:\\models\\\ndir"),
        ("bat", 'curl example.com -d "{\\"a\\": \\"it\'s \'b\' c\\"}"'),
    ],
)
def test_sound_commands(language, script):
    assert found(block(script, language)) == []


def test_options_to_add_are_not_stranded():
    assert found("Append these:\n" + block("--port 1 \\\n--seed 2")) == []
