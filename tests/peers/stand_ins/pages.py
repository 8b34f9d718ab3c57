import json

from runthrough.asking.stand_ins import SENTENCE
from tests.runthrough.run.support import assert_passed, bash


def chat(port, model="chat"):
    """Returns a block that waits for the server, and sends a request with no special field."""
    body = json.dumps({"model": model, "messages": [{"role": "user", "content": "Hello?"}]})
    return bash(f"""
        curl -fs --retry 600 --retry-delay 1 --retry-all-errors http://127.0.0.1:{port}/health
        curl -s http://127.0.0.1:{port}/v1/chat/completions \\
          -H 'Content-Type: application/json' -d '{body}'
    """)


def assert_answered(result):
    assert_passed(result)
    assert SENTENCE in result.blocks[-1].output, result.blocks[-1].output
