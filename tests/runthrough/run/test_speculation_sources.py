"""The speculation check uses what each build of a server offers: counters, or else its log."""

from pathlib import Path

import pytest

from tests.runthrough.run.support import assert_failed, assert_passed, bash

SOURCE = Path(__file__).with_name("llama_server.py").read_text(encoding="utf-8")


def page(port, options):
    ask = f"curl -s --retry 20 --retry-delay 1 --retry-connrefused -X POST 127.0.0.1:{port}"
    return (
        "---\nrunthrough: {method: mtp}\n---\n\n<!-- runthrough: file llama-server -->\n"
        f"```python\n#!/usr/bin/env python\n{SOURCE}```\n\n"
        + bash('chmod +x llama-server\nexport PATH="$PWD:$PATH"')
        + bash(f"llama-server --port {port} {options}")
        + bash(ask) * 2
    )


@pytest.mark.parametrize(
    ("options", "method", "steps"),
    [
        ("--build 9222 --metrics", "mtp", 2),
        ("--build 9222 --noisy", "mtp", 2),
        ("--build 9222 > server.log 2>&1 &", "mtp", 2),
        ("--build current", None, 0),
        ("--build current --metrics", None, 2),
        ("--build current --metrics --log-disable", None, 2),
    ],
)
def test_accepted_tokens_are_found(run, port, options, method, steps):
    result = run(page(port, f"--spec-type draft-mtp {options}"))
    assert_passed(result)
    (read,) = result.speculation
    assert (read.method, read.steps, read.drafted, read.accepted) == (method, steps, 6, 4)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--build 9222", "loaded no drafter"),
        ("--build 9222 --spec-type ngram-mod", "loaded the ngram drafter"),
        ("--build current", "never drafted"),
        ("--build current --metrics", "never drafted"),
        ("--build current --spec-type draft-mtp --accepts 0", "accepted none of its 6"),
    ],
)
def test_a_server_that_does_not_speculate_fails(run, port, options, cause):
    assert_failed(run(page(port, options)), "speculation", cause)
