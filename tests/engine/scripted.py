"""The real server on a thread, with a model that prefers to write a given text.

Only the target's preference is scripted. Grammars, drafters and clients are real.
"""

import socket
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import httpx
import openai
import pytest
import uvicorn

from specserve.decoding import acceptance
from specserve.server.app import create_app
from specserve.server.preparation import Preparer
from specserve.server.worker import Worker
from tests.engine import tiny


@contextmanager
def scripted(engine):
    """Set `script` on the result, to a reply or to a function from the prompt to a reply."""
    tokenizer, worker = engine.target.folder.tokenizer, Worker(engine)
    app = create_app("m", worker, Preparer(engine), None)
    running = SimpleNamespace(script="", prompts=[], paths=[])

    async def recording(scope, receive, send):
        running.paths.append(scope["path"])
        await app(scope, receive, send)

    server = uvicorn.Server(uvicorn.Config(recording, log_config=None, ws="none", lifespan="off"))

    def prefer_script(logits, generation):
        prompt = tokenizer.decode(generation.request.prompt, False)
        if not generation.written:
            running.prompts.append(prompt)
        reply = running.script(prompt) if callable(running.script) else running.script
        wanted = [*tokenizer.encode(reply)[generation.written :], tiny.END][0]
        logits = logits.clone()
        logits[wanted] = 1000
        return logits

    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        httpx.Client(trust_env=False) as http,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(acceptance, "penalise", prefer_script)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        running.client = openai.OpenAI(base_url=url, api_key="no", max_retries=0, http_client=http)
        threads = [
            threading.Thread(target=worker.run),
            threading.Thread(target=server.run, args=[[listener]]),
        ]
        for thread in threads:
            thread.start()
        try:
            yield running
        finally:
            server.should_exit = True
            worker.stop()
            for thread in threads:
                thread.join()


def thinking_model(folder, opening="", special=()):
    """Its template is like Qwen3's. With `opening`, it starts each reply as DeepSeek-R1's does."""
    template = (
        "{{ tools | tojson if tools }}{% for m in messages %}<|start|>{{ m.role }}:"
        "{% if m.reasoning_content %}<think>{{ m.reasoning_content }}</think>{% endif %}"
        "{{ m.content }}{% for c in m.tool_calls or [] %}<tool_call>\n"
        '{"name": "{{ c.function.name }}", "arguments": {{ c.function.arguments | tojson }}}\n'
        "</tool_call>{% endfor %}<|end|>{% endfor %}<|start|>assistant:"
        f"{{{{ '<think></think>' if enable_thinking is false else {opening!r} }}}}"
    )
    tiny.write_tokenizer(tiny.write_target(folder, vocab_size=260), template, special=special)
    return folder
