"""The ways in which `llama-server` is given a draft, or is not."""

import pytest

from tests.runthrough.checked import block, found

HUB = "llama-server -hf acme/chat-GGUF"
FILE = "llama-server -m /srv/chat.gguf"


def rules(command, heading="Speculative decoding"):
    return [each.split()[1] for each in found(f"# {heading}\n\n{block(command)}")]


@pytest.mark.parametrize(
    "command",
    [
        f"{HUB} -hfd acme/small-GGUF",
        f"{FILE} -md /srv/small.gguf",
        f"{FILE} -md /srv/chat-eagle3.gguf",
        f"{FILE} -md /srv/small.gguf --spec-type ngram-mod",
        f"export LLAMA_ARG_SPEC_DRAFT_MODEL=/srv/small.gguf\n{FILE}",
    ],
)
@pytest.mark.parametrize("heading", ["Speculative decoding", "Serve"])
def test_a_draft_that_no_method_uses_is_a_warning(command, heading):
    assert rules(command, heading) == ["unused-draft?"]


@pytest.mark.parametrize(
    "command",
    [
        f"{HUB} -hfd acme/small-GGUF --spec-type draft-dflash2",
        f"{HUB} -hfd acme/small-GGUF --spec-type draft-lilicorr",
        f"{HUB} -hfd acme/small-GGUF --spec-type ngram-mod,draft-simple",
        f"{HUB} -hfd acme/small-GGUF --spec-type draft-simple --spec-type ngram-mod",
        f"{HUB} -hfd acme/small-GGUF $(cat /srv/options)",
        f"{HUB} -hfd acme/chat-eagle3-GGUF",
        f"{HUB} -hfd acme/chat-GGUF",
        f"{FILE} -md /srv/chat-MTP.gguf",
        f"{HUB} --spec-type draft-eagle3",
        f"{HUB} --spec-default",
        f"LLAMA_ARG_SPEC_TYPE=ngram-mod {HUB}",
        f"export LLAMA_ARG_SPEC_TYPE=draft-simple\n{HUB} -hfd acme/small-GGUF",
    ],
)
def test_a_draft_that_may_be_used_is_not_reported(command):
    assert rules(command) == []


@pytest.mark.parametrize(
    ("command", "rule"),
    [
        (f"{HUB} --spec-type none", "missing-draft"),
        (f"{HUB} --spec-type draft-simple", "speculative-config"),
        (f"{HUB} --spec-type ngram-mod,draft-simple", "speculative-config"),
        (f"{FILE} --spec-type draft-eagle3", "speculative-config"),
    ],
)
def test_a_server_with_no_draft_is_an_error(command, rule):
    assert rules(command) == [rule]


def test_each_of_several_methods_counts():
    assert rules(f"{HUB} --spec-type ngram-mod,draft-mtp", "Serve with MTP") == []
    assert rules(f"{HUB} --spec-type ngram-mod,ngram-simple", "Serve with MTP") == ["wrong-draft"]


def test_a_baseline_may_turn_speculation_off():
    page = "---\nrunthrough: {method: mtp}\n---\n\n<!-- runthrough: baseline -->\n"
    assert found(page + block(f"{HUB} --spec-type none")) == []
