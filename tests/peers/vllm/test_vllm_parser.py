"""The real vLLM's parser judges the guide, a page of mistakes, and the bundled description."""

from pathlib import Path

import pytest

from runthrough.programs.catalog import load_catalog
from runthrough.programs.program import Takes

GUIDE = Path(__file__).parents[3] / "docs" / "guides" / "ovms-and-vllm.md"
SERVE, _ = load_catalog().for_command(["vllm", "serve"])
MISTAKES = {
    "vllm serve a/b --disable-everything": "unrecognized arguments: --disable-everything",
    "vllm serve a/b --dtype float17": "invalid choice: 'float17'",
    "vllm serve a/b --max-model-len 1.5K": "Decimals are not allowed",
    "vllm serve a/b --scheduling-policy random": "invalid choice: 'random'",
    "vllm serve a/b --compilation-config '{\"levl\": 3}'": "Unexpected keyword argument",
    'vllm serve "$(cat model)" --port "$(cat port)" --swap-space 4': "--swap-space",
    "vllm bench serve --model a/b --request-rate fast": "invalid float value",
}
SWITCHES = {flag for flag, takes in SERVE.flags.items() if takes is Takes.NOTHING}
SWITCHES.remove("--enable-log-stats")  # the one switch that vLLM does not pair
SOUND = [
    "vllm serve a/b --disable-log-requests --disable-prefix-caching --max_model_len 32k",
    "vllm serve a/b --compilation-config.mode 3 --tensor-parallel-size $(nproc)",
    "vllm serve a/b " + " ".join(sorted(SWITCHES)),
]
REMOVED = [f"vllm serve a/b {flag} 1" for flag in SERVE.removed]


@pytest.fixture(scope="module")
def said(ask_programs, tmp_path_factory):
    """The messages about each command, and about the guide, for one import."""
    folder, commands = tmp_path_factory.mktemp("pages"), [*MISTAKES, *SOUND, *REMOVED]
    pages = {str(folder / f"{number}.md"): each for number, each in enumerate(commands)}
    for page, command in pages.items():
        Path(page).write_text(f"```bash\n{command}\n```\n")
    report = ask_programs("--select=refused-command", GUIDE, *pages)
    assert [each for each in report["not_asked"] if each["subject"] == "vllm"] == []
    pages[str(GUIDE)] = GUIDE
    said = {each: [] for each in pages.values()}
    for finding in report["findings"]:
        said[pages[finding["path"]]].append(finding["message"])
    return said


def test_the_guides_commands_are_accepted(said):
    assert "\nvllm serve " in GUIDE.read_text() and said[GUIDE] == []


@pytest.mark.parametrize("command", MISTAKES)
def test_a_mistake_is_refused_in_vllms_words(said, command):
    (message,) = said[command]
    assert message.startswith(f"vllm {SERVE.version} refuses") and MISTAKES[command] in message


@pytest.mark.parametrize("command", SOUND, ids=["spellings", "unknown values", "every switch"])
def test_what_the_description_allows_is_accepted(said, command):
    assert said[command] == []


@pytest.mark.parametrize("command", REMOVED)
def test_what_the_description_calls_removed_is_unknown(said, command):
    (message,) = said[command]
    assert f"unrecognized arguments: {command.split()[3]}" in message
