"""Exports a real model, and sees an installed engine draft and answer on its native back end.

The arguments are the command that starts the engine, such as `specserve`. Only the standard library
is used, so that any Python can test any installation.
"""

import json
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
HEAD = "bundled/smollm2-360m-eagle3"
QUESTION = "What is the capital of France? Answer in one sentence."
START_SECONDS = 600
loopback = build_opener(ProxyHandler({}))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def wait_until_ready(server: subprocess.Popen[bytes], url: str) -> None:
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        try:
            loopback.open(f"{url}/health", timeout=5).close()
        except OSError:
            time.sleep(1)
        else:
            return
    sys.exit("The server did not start")


def ask(url: str) -> Any:
    messages = [{"role": "user", "content": QUESTION}]
    body = {"model": MODEL, "messages": messages, "max_tokens": 32, "temperature": 0}
    headers = {"Content-Type": "application/json"}
    request = Request(f"{url}/v1/chat/completions", json.dumps(body).encode(), headers)
    with loopback.open(request, timeout=300) as reply:
        return json.load(reply)


def export_serve_and_ask(engine: list[str], folder: Path) -> Any:
    export = ["export", "--source_model", MODEL, "--draft_source_model", HEAD]
    subprocess.run([*engine, *export, "--model_repository_path", "models"], cwd=folder, check=True)
    port, model = free_port(), f"models/{MODEL}"
    serve = ["serve", "--backend", "native", "--model_path", model, "--model_name", MODEL]
    serve += ["--draft_model_path", HEAD.replace("/", "-")]
    serve += ["--rest_bind_address", "127.0.0.1", "--rest_port", str(port)]
    with subprocess.Popen([*engine, *serve], cwd=folder) as server:
        try:
            wait_until_ready(server, f"http://127.0.0.1:{port}")
            return ask(f"http://127.0.0.1:{port}")
        finally:
            server.terminate()


def main(engine: list[str]) -> None:
    if not engine:
        sys.exit("Name the command that starts the engine, such as: specserve")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        reply = export_serve_and_ask(engine, Path(folder))
    answer = reply["choices"][0]["message"]["content"]
    accepted = reply["usage"]["completion_tokens_details"]["accepted_prediction_tokens"]
    print(f"Answer: {answer!r}. Drafted tokens accepted: {accepted}")
    if "Paris" not in answer or not accepted:
        sys.exit("Expected an answer with Paris, and at least one accepted token")


if __name__ == "__main__":
    main(sys.argv[1:])
