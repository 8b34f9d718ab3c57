"""Agent libraries, with their default settings, which take them to `/v1/responses`.

Each program here runs three agents, whole and streamed, and prints what they returned.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.engine.driving import load
from tests.engine.scripted import scripted, thinking_model

CALL = '<tool_call>\n{"name": "NAME", "arguments": {"city": "Oslo", "unit": "C"}}\n</tool_call>'
THOUGHT = "<think>Hm, hm, hm.</think>"
QUIET = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "PYDANTIC_AI_NO_BANNER": "1", "no_proxy": "*"}


def script(prompt):
    """What a capable reasoning model would write."""
    if "Rain in Oslo, in C" in prompt:
        return THOUGHT + "It rains."
    if "Weather?" in prompt:
        return THOUGHT + CALL.replace("NAME", "weather")
    if "final_result" in prompt:  # pydantic-ai asks for structured output as a call.
        return THOUGHT + CALL.replace("NAME", "final_result")
    return THOUGHT + ('{"city": "Oslo", "unit": "C"}' if "Where?" in prompt else "Hello.")


@pytest.mark.parametrize("drafter", [None, "ngram"])
@pytest.mark.parametrize("program", ["with_openai_agents.py", "with_pydantic_ai.py"])
def test_text_a_tool_and_structured_output(peer_bin, tmp_path, program, drafter):
    with scripted(load(thinking_model(tmp_path), drafter)) as server:
        server.script = script
        address = {"OPENAI_BASE_URL": str(server.client.base_url), "OPENAI_API_KEY": "unused"}
        done = subprocess.run(
            [peer_bin / "python", Path(__file__).with_name(program)],
            env=os.environ | QUIET | address,
            capture_output=True,
            text=True,
            timeout=300,
        )
    assert done.returncode == 0, done.stderr
    expected = ["Hello.", "It rains.", {"city": "Oslo", "unit": "C"}]
    assert json.loads(done.stdout) == {"whole": expected, "streamed": expected}
    assert set(server.paths) == {"/v1/responses"}
    second_turn = next(each for each in server.prompts if "Rain in Oslo" in each)
    assert f"assistant:{THOUGHT}<tool_call>" in second_turn
