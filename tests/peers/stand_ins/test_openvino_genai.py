"""optimum-cli exports stand-ins, and OpenVINO GenAI speculates with them."""

import pytest

from runthrough.asking.stand_ins import SENTENCE
from tests.runthrough.run.support import assert_failed, assert_passed, bash, block, shown

EXPORT = "optimum-cli export openvino --weight-format int4 --task text-generation-with-past"
DRAFT = ', draft_model=genai.draft_model("draft", "CPU")'


@pytest.fixture(scope="module", autouse=True)
def environment(activate):
    activate("openvino")


def exports(draft):
    return bash(f"""
        {EXPORT} --model acme/chat-8b target
        {EXPORT} --trust-remote-code --model acme/{draft} draft
    """)


def generation(options=DRAFT):
    script = f"""
        import openvino_genai as genai

        pipeline = genai.LLMPipeline("target", "CPU"{options})
        settings = {{"num_assistant_tokens": 4}} if {bool(options)} else {{}}
        reply = pipeline.generate(["Hello?"], max_new_tokens=40, **settings)
        steps = len(reply.perf_metrics.raw_metrics.m_batch_sizes)
        print(reply.texts[0])
        print("Drafts accepted:", reply.perf_metrics.get_num_generated_tokens() > steps)
    """
    return block("python", script) + shown("Paris\nDrafts accepted: True")


@pytest.mark.parametrize("draft", ["chat-0.6b", "chat-8b-eagle3", "chat-8b-dflash"])
def test_drafts_are_accepted(run_page, draft):
    # DFlash refuses prefix caching, which is off in a new SchedulerConfig.
    options = f", scheduler_config=genai.SchedulerConfig(){DRAFT}" if "dflash" in draft else DRAFT
    result = run_page(exports(draft), generation(options))
    assert_passed(result)
    assert result.blocks[1].output.startswith(f"{SENTENCE}\nDrafts accepted: True\n")


def test_a_dropped_draft_fails(run_page):
    result = run_page(bash(f"{EXPORT} --model acme/chat-8b target"), generation(""))
    assert_failed(result, "output", "Drafts accepted: False")


def test_a_mismatched_path_fails(run_page):
    result = run_page(bash(f"{EXPORT} --model acme/chat-8b target"), generation())
    assert_failed(result, "command-failed")
    assert "draft" in result.failure.output
