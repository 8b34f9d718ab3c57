"""Everyday tools, programs that nothing describes, and the common servers."""

import pytest

from tests.runthrough.checked import block, findings_of, found

SGLANG = "sglang serve --model-path acme/chat"
TGI = "ghcr.io/a/text-generation-inference:3"
ASK = """curl localhost:11434/api/chat -d '{"model": "%s"}'"""
TRTLLM = """cat > extra.yml <<EOF
speculative_config:
  decoding_type: Eagle3
  %s: acme/chat-eagle3
EOF
trtllm-serve acme/chat --config extra.yml"""
MODELFILE = "cat > Modelfile <<EOF\nFROM ./chat.gguf\n@\nEOF\nollama create chat"


def rules(text):
    return [each.partition(" ")[2] for each in found(text)]


@pytest.mark.parametrize(
    ("script", "wrong", "right", "expected"),
    [
        ("helm @ chat acme/chat", "isntall", "install", "misspelt-program"),
        ("@ get pods", "kubeclt", "kubectl", "misspelt-program"),
        ("docker @ cache", "create volume", "volume create", "misspelt-program"),
        ("docker build -t app@", "", " .", "incomplete-command"),
        ("helm install @acme/chat", "", "chat ", "incomplete-command"),
        ("helm install chat acme/app\nhelm status @", "bot", "chat", "unknown-name?"),
        ("kubectl create ns serving\nkubectl get pods -n @", "servng", "serving", "unknown-name"),
        ("docker build -t app:v2 .\ndocker run app@", "", ":v2", "unknown-name?"),
        ("kubectl get pods -l @-A", "", "app=a ", "missing-value"),
        ("kubectl apply -f https://github.com/a/b/@/main/c.yaml", "blob", "raw", "wrong-value"),
        ("wget https://huggingface.co/a/b/@/main/c.gguf", "blob", "resolve", "wrong-value"),
        ("az aks create -n lab\naz aks delete -n @", "demo", "lab", "unknown-name?"),
        ("fit $MODEL_ID\nfit $@", "MODEl_ID", "MODEL_ID", "unset-variable"),
        ("fit settings.yaml@", ".yaml", "", "misspelt-name?"),
        ('pip install -e .@"[dev]"', " ", "", "stray-argument"),
        ("helm install @ ./chart", "a" * 54, "a" * 53, "wrong-value"),
        ("export GPUS=0 @to use one card", "", "# ", "text-in-command?"),
        ("fit --config https://github.com/a/b/@/main/c.yaml", "blob", "raw", "wrong-value"),
        ("docker build -t gpu-app .\ndocker run @app", "", "gpu-", "unknown-name?"),
        ("curl http://localhost:81/a\ncurl @://localhost:81/b", "https", "http", "wrong-scheme?"),
        ("curl localhost:81/a\ncurl http://@:81/a", "10.2.3.4", "localhost", "unreachable-host?"),
        ("llama-server -hf a/b --spec-type @", "ngram-mdo", "ngram-mod", "speculative-config"),
        ("vllm serve a/b -sc.method @", "guess", "glm4_moe_mtp", "speculative-config?"),
        (TRTLLM.replace("Eagle3", "@") % "tokens", "NGarm", "NGram", "speculative-config"),
        (MODELFILE, "DRAFT ./chat.gguf", "DRAFT ./draft.gguf", "wrong-draft"),
        (MODELFILE, "DRAFT chat:1b", "DRAFT ./draft.gguf", "wrong-draft"),
        (MODELFILE + " --draft-quantize q8_0", "", "DRAFT ./draft.gguf", "incomplete-command"),
        ("git clone -b @https://example.com/a.git", "", "dev ", "missing-value"),
        ("pip install @", "acme[a, b]", "acme[a,b]", "unquoted-requirement"),
        ("fit a.b=1@\nc.d=2", "", " \\", "missing-continuation"),
        ("fit --dropout 1\nfit --dropout 2\nfit @ 3", "--dorpout", "--dropout", "misspelt-flag?"),
        ("fit --model a/b\nfit --model@a/c", "", " ", "run-together"),
        ("fit --type fp16\nfit --type @fp8", "--", "", "missing-value?"),
        ("fit -o a/run\npack --input @/run", "b", "a", "missing-path?"),
        ("app --port 81 &\ncurl @://localhost:81", "https", "http", "wrong-scheme?"),
        ("curl localhost:8120\n" * 2 + "curl localhost:@", "8210", "8121", "wrong-port?"),
        ("app serve --port 81 &\ncurl localhost:@", "8000", "81", "wrong-port?"),
        ("docker run -p 1:2 acme/app --port 2 --host @", "localhost", "::", "unpublished-port?"),
        ("app --model acme/chat\n" + ASK % "acme/@", "caht", "chat", "model-name?"),
        ("A_DIR=x\nls $A_DIR $A_@", "PATH", "DIR", "unset-variable?"),
        ("vllm serve a/b --gpu-memory-utilization @", "90", "0.9", "wrong-value"),
        ("vllm serve @a/b", "https://huggingface.co/", "", "wrong-value"),
        ("vllm serve a/b @ 3", "--num-speculative-tokens", "--seed", "removed-flag?"),
        (f"{SGLANG} &\ncurl localhost:@/v1/models", "8000", "30000", "wrong-port"),
        (f"docker run -p 1:30000 acme/app {SGLANG}@", "", " --host 0.0.0.0", "unpublished-port"),
        (f"{SGLANG} --speculative-algorithm @", "eagle3", "nextn", "speculative-config"),
        ("llama-server -m a.gguf &\ncurl localhost:@/health", "8000", "8080", "wrong-port"),
        (f"docker run -p 1:@ {TGI} --model-id a/b", "3000", "80", "unpublished-port"),
        ("ollama pull chat:8b\n" + ASK % "chat:@", "70b", "8b", "unknown-name?"),
        (TRTLLM % "@", "model", "speculative_model", "speculative-config"),
    ],
)  # fmt: skip
def test_the_fault_is_found_and_its_mend_is_clean(script, wrong, right, expected):
    assert rules(block(script.replace("@", wrong))) == [expected]
    assert rules(block(script.replace("@", right))) == []


@pytest.mark.parametrize(
    ("server", "draft"),
    [
        (SGLANG, "--speculative-algorithm EAGLE3 --speculative-draft-model acme/head"),
        ("llama-server -hf acme/chat", "-hfd acme/small --spec-type draft-simple"),
        ("text-generation-launcher --model-id acme/chat", "--speculate 2"),
        ("trtllm-serve acme/chat", "--config unseen.yml"),
    ],
)
def test_each_server_needs_its_draft(server, draft):
    heading = "# Speculative decoding\n\n"
    assert rules(heading + block(server)) == ["missing-draft"]
    assert rules(heading + block(f"{server} {draft}")) == []


def test_a_draft_in_a_settings_file_is_compared_with_the_heading():
    script = block(TRTLLM % "speculative_model")
    assert rules("# N-gram drafts\n\n" + script) == ["wrong-draft"]
    assert rules("# EAGLE3\n\n" + script) == []


def test_a_removed_flag_names_its_successor_and_is_an_error_only_on_the_latest_version():
    script = "pip install vllm%s\nvllm serve a/b --speculative-model a/c"
    (latest,), (pinned,) = (findings_of(block(script % pin)) for pin in ("", "==0.6.0"))
    assert "--speculative-config" in latest.message
    assert (latest.severity, pinned.severity) == ("error", "warning")


def test_usage_text_on_the_page_is_evidence():
    usage = block("usage: fit [-h] [--epochs N]", "text") + "\nTo train:\n\n"
    assert rules(usage + block("fit --epohcs 3")) == ["misspelt-flag"]
    assert rules(usage + block("fit --epoch 3 --other 1")) == []


def test_dockers_flag_after_an_unknown_image():
    assert rules(block("docker run acme/app -p 80:80")) == ["misplaced-flag"]
    assert rules(block("docker run acme/app -p 80 -v")) == []


def test_extras_need_quotes_only_in_zsh():
    assert rules("On macOS:\n\n" + block("pip install acme[gpu]")) == ["unquoted-requirement?"]
    assert rules(block("pip install acme[gpu]")) == []


@pytest.mark.parametrize(
    ("more", "expected"),
    [("", ["missing-draft"]), ("DRAFT ./draft.gguf", []), ("PARAMETER draft_num_predict 4", [])],
)
def test_a_modelfile_shown_on_the_page_says_whether_there_is_a_draft(more, expected):
    shown = "Save this as `Modelfile`:\n\n" + block(f"FROM ./chat.gguf\n{more}", "dockerfile")
    assert rules("# Speculative decoding\n\n" + shown + block("ollama create chat")) == expected


def test_a_folder_that_the_reader_trained_may_bring_its_own_draft():
    script = "acme-train --output_dir runs\nvllm serve ./runs/best"
    assert rules("# Serve your EAGLE3 head\n\n" + block(script)) == []


@pytest.mark.parametrize(
    "page",
    [
        block("...\n  --epochs 3"),
        block('curl -X PUT localhost/level -H "Authorization: Bearer $KEY" -d debug'),
        block("%%writefile app.py\nimport os", "python"),
        block("GPUS=8\nfit --gpus $GPUS --port $PORT --model $MODEL"),
        block("fit --about \u6570\u5b66\uff0c\u8ba1\u7b97"),
        "Leave a TODO for each known limit.",
        block("fit --epochs 3 \\\n  ...\n  --seed 1"),
        block("vllm serve <model_path>"),
        block("git clone -b {{ version }} https://example.com/a.git"),
        block("Usage: fit [--per-node N]", "text") + block("fit --per_node 1"),
        '=== "Fast"\n    ## Fast\n\n{{ steps("fast") }}\n',
    ],
)
def test_what_a_reader_takes_in_their_stride_is_not_reported(page):
    assert rules(page) == []


def test_an_image_with_published_ports_is_not_taken_for_a_shell():
    script = "docker run -it -p 8001:80 acme/app\n" + "mkdir a\necho > a/b.py\npython b.py"
    assert rules(block(script)) == ["missing-path"]
