"""A current llama-server fetches GGUF stand-ins by itself."""

import pytest

from tests.peers.stand_ins.pages import assert_answered, chat
from tests.runthrough.run.support import assert_failed, bash
from tests.runthrough.stand_ins.published import as_gguf

DOWNLOAD = "curl -fsLO https://huggingface.co/acme/chat-0.6b-GGUF/resolve/main/chat-0.6b-Q8_0.gguf"


@pytest.fixture(scope="module", autouse=True)
def current_build(activate):
    activate("llama")


@pytest.fixture
def serve(run_page, upstream, port, tmp_path):
    for size in ("8b", "0.6b", "moe"):
        header = as_gguf(f"qwen3-{size}", tmp_path / f"{size}.gguf")
        files = {f"chat-{size}-{kind}.gguf": header for kind in ("Q4_K_M", "Q8_0")}
        upstream.models[f"acme/chat-{size}-GGUF"] = files

    def run_with(options, size="8b"):
        server = f"llama-server -hf acme/chat-{size}-GGUF:Q8_0 --port {port} -c 512 {options}"
        return run_page(bash(DOWNLOAD), bash(server), chat(port), method="fast_draft")

    return run_with


@pytest.mark.parametrize("size", ["8b", "moe"])
def test_drafts_are_accepted(serve, size):
    result = serve("--spec-type draft-simple --spec-draft-model chat-0.6b-Q8_0.gguf", size)
    assert_answered(result)
    assert result.stand_ins == ["acme/chat-0.6b-GGUF", f"acme/chat-{size}-GGUF"]
    assert result.speculation[0].accepted > 0


def test_a_dropped_draft_fails(serve):
    assert_failed(serve(""), "speculation", "never drafted")


def test_a_mismatched_path_fails(serve):
    result = serve("--spec-type draft-simple --spec-draft-model models/chat-0.6b-Q8_0.gguf")
    assert_failed(result, "command-failed")
    assert "models/chat-0.6b-Q8_0.gguf" in result.failure.output
