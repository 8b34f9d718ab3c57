import json

import pytest

from specserve.bench.client import Client, Timing
from specserve.bench.comparison import compare
from specserve.bench.workload import Workload
from specserve.errors import SpecserveError


@pytest.fixture
def server(monkeypatch):
    """Replies of 9 tokens. With drafting they take 4 steps instead of 8, and half the time."""
    counters = {"specserve:drafter_info mtp": 1}

    def chat(client, body):
        accepted = 4 * body["speculate"]
        grown = dict.fromkeys(("drafts", "draft_tokens", "accepted_tokens"), accepted)
        grown = {f"vllm:spec_decode_num_{name}_total": n for name, n in grown.items()}
        for name, count in (grown | {"specserve:decode_steps_total": 8 - accepted}).items():
            counters[name] = counters.get(name, 0) + count
        text = json.dumps(body if "lossy" in body else body["messages"])
        return Timing(5, 5 + (8 - accepted) / 10, 20, 9, text)

    monkeypatch.setattr(Client, "chat", chat)
    monkeypatch.setattr(Client, "metrics", lambda client: dict(counters))
    return counters


@pytest.mark.parametrize("concurrency", [1, 2])
def test_the_sums_leave_out_reading_the_prompt(server, concurrency):
    found = compare(Client("unused"), "m", Workload(3, concurrency), None)
    assert (found.plain_tokens_per_second, found.tokens_per_second) == pytest.approx((10, 20))
    assert (found.speed_up.value, found.tokens_per_step) == pytest.approx((2, 2))
    assert found.same_answers


def test_a_changed_answer_is_reported(server):
    found = compare(Client("unused"), "m", Workload(2), {"lossy": True})
    assert found.describe().split()[-3:] == ["Same", "answers", "no"]


def test_sampled_answers_are_expected_to_match_only_with_a_seed(server):
    sampled = Workload(2, temperature=1)
    assert compare(Client("unused"), "m", sampled, {"lossy": True}).same_answers is None
    assert compare(Client("unused"), "m", sampled, {"lossy": True, "seed": 0}).same_answers is False


def test_what_cannot_be_compared_is_refused(server):
    with pytest.raises(SpecserveError, match="needs two rounds"):
        compare(Client("unused"), "m", Workload(1), None)
    server["specserve:drafter_info none"] = server.pop("specserve:drafter_info mtp")
    with pytest.raises(SpecserveError, match="needs specserve with a drafter"):
        compare(Client("unused"), "m", Workload(2), None)
