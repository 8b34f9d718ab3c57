import pytest

from tests.runthrough.run.conftest import home, port, run, write  # noqa: F401
from tests.runthrough.stand_ins.conftest import download, hub, upstream  # noqa: F401
from tests.runthrough.stand_ins.published import dflash_head, eagle3_head, published


@pytest.fixture
def run_page(run, upstream):  # noqa: F811
    """Runs a page with stand-ins for Qwen3-8B's sizes, its drafters, and a head of another size."""
    upstream.models |= {
        "acme/chat-8b": published("qwen3-8b"),
        "acme/chat-0.6b": published("qwen3-0.6b"),
        "acme/chat-8b-eagle3": eagle3_head("qwen3-8b", pickled=True),
        "acme/chat-8b-dflash": dflash_head("qwen3-8b"),
        "acme/chat-8b-mtp": published("qwen3-8b", mtp=True),
    }

    def run_with_stand_ins(*parts, method=None):
        front = f"---\nrunthrough: {{method: {method}}}\n---\n\n" if method else ""
        return run(front, *parts, stand_ins=True, timeout=900)

    return run_with_stand_ins
