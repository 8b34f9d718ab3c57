"""No page crashes or hangs the checker. Pages are spliced from real examples, to reach deep."""

import signal
from contextlib import contextmanager

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runthrough.check.checking import check_page
from runthrough.check.rules import RULES
from runthrough.pages import PageError, Shell, parse_page
from runthrough.pages.model import Line
from runthrough.syntax import parse_script

HANG_SECONDS = 20
EXAMPLES = [rule.page(right) for rule in RULES.values() for right in (False, True)]
MARKS = [
    *"\"'`\\^$%(){}[]<>|&;#=:,*@~- \n\t\x0c\ue000\u00b2",
    *["$(", "${", "@{", "@'\n", "<<END", "```", "```bat\n", "```powershell\n", "\\\n", "--", "..."],
    *[":::", "/// tab | Windows\n", "<details>", "<summary>", "<!--", "set ", "if ", "$a = "],
    *["$ a\n", "$ '\n", ">>> ", "\n\n    a", "a.b/", "you ", "<!-- runthrough: hidden\n", "<pre>"],
]
marks = st.sampled_from(MARKS)
edits = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 6), marks), max_size=6)


@contextmanager
def cpu_limit(seconds=HANG_SECONDS):
    """Counts CPU time, so that a busy machine does not matter. Windows has no such timer."""
    if not hasattr(signal, "setitimer"):
        yield
        return
    before = signal.signal(signal.SIGPROF, lambda *_: pytest.fail(f"hung for {seconds} s"))
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


def survives(text):
    with cpu_limit():
        try:
            page = parse_page(text)
        except PageError:
            return True
        return all(1 <= finding.line <= len(page.lines) for finding in check_page(page).findings)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(EXAMPLES), min_size=1, max_size=3), edits)
def test_damaged_pages(pages, changes):
    text = "".join(pages)
    for where, length, mark in changes:
        at = int(where * len(text))
        text = text[:at] + mark + text[at + length :]
    assert survives(text)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text())
def test_arbitrary_text(text):
    assert survives(text) and survives(f"```bash\n{text}\n```") and survives(f"```py\n{text}")


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.lists(marks | st.sampled_from(["a", "vllm ", "--b "]), max_size=20), st.sampled_from(Shell)
)
def test_scripts_of_nothing_but_syntax(pieces, shell):
    lines = [Line(*pair) for pair in enumerate("".join(pieces).split("\n"), start=1)]
    with cpu_limit():
        script = parse_script(lines, shell)
    assert all(1 <= c.line <= c.end_line <= len(lines) for c in script.commands)


def test_long_runs_of_one_mark_neither_hang_nor_overflow_the_stack():
    for mark in MARKS:
        for opening in ("", "```bash\nvllm serve ", "```bat\ncurl -d ", "```ps1\na ", "```py\n"):
            assert survives(opening + mark * 1500), (opening, mark)
        assert survives(f"```sh\na\n```\n{mark * 1500}\n```\nb\n```\n"), mark
