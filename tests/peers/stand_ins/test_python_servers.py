"""`specserve` and `transformers serve`, on stand-ins for a model of 8 billion parameters."""

import pytest

from tests.peers.stand_ins.pages import assert_answered, chat
from tests.runthrough.run.support import assert_failed, assert_passed, bash


def specserve(port, target="chat-8b", draft="", options=""):
    export = f"specserve export --source_model acme/{target} --model_repository_path models"
    export += f" --draft_source_model acme/{draft}" if draft else ""
    serve = f"specserve serve --model_path models/acme/{target} --model_name chat"
    return bash(export), bash(f"{serve} --rest_port {port} {options}"), chat(port)


@pytest.mark.parametrize(
    ("method", "target", "draft", "path"),
    [
        ("fast_draft", "chat-8b", "chat-0.6b", "acme-chat-0.6b"),
        ("eagle3", "chat-8b", "chat-8b-eagle3", "acme-chat-8b-eagle3"),
        ("dflash", "chat-8b", "chat-8b-dflash", "acme-chat-8b-dflash"),
        ("mtp", "chat-8b-mtp", "", "."),
    ],
)
def test_specserve_accepts_drafts(run_page, port, method, target, draft, path):
    result = run_page(*specserve(port, target, draft, f"--draft_model_path {path}"), method=method)
    assert_answered(result)
    assert result.speculation[0].accepted > 0


def test_specserve_does_not_count_lookups(run_page, port):
    options = """--speculative-config '{"method": "ngram"}'"""
    result = run_page(*specserve(port, options=options), method="ngram")
    assert_passed(result)
    assert [(each.rule, each.line) for each in result.warnings] == [("speculation", 10)]


def test_specserve_fails_with_a_dropped_draft(run_page, port):
    result = run_page(*specserve(port, draft="chat-0.6b"), method="fast_draft")
    assert_failed(result, "speculation", "loaded no drafter")


def test_specserve_fails_with_a_mismatched_path(run_page, port):
    page = specserve(port, draft="chat-0.6b", options="--draft_model_path acme/chat-0.6b")
    assert_failed(run_page(*page, method="fast_draft"), "command-failed", "acme/chat-0.6b")


def test_specserve_fails_with_the_head_of_a_larger_model(run_page, port):
    result = run_page(*specserve(port, "chat-0.6b", "chat-8b-eagle3"), method="eagle3")
    assert_failed(result, "speculation", "4096", "1024")


def test_transformers_serves_a_stand_in(run_page, port):
    serve = bash(f"transformers serve acme/chat-8b --host 127.0.0.1 --port {port}")
    install = bash("pip install --quiet --no-deps accelerate\npip install --quiet fastapi")
    assert_answered(run_page(install, serve, chat(port, "acme/chat-8b")))
