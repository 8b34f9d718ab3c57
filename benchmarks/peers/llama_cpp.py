"""Starts llama.cpp's server, built for the instruction set that the engine uses."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import psutil

from peers.preparation import PEERS, as_gguf, installed
from specserve.bench.client import Client
from specserve.bench.deployment import free_port
from specserve.errors import SpecserveError

TOKENS_PER_USER = 2048


class Drafting(NamedTuple):
    model: str  # It runs in Q8_0.
    most_tokens: int
    least_confidence: float


@contextmanager
def llama_server(
    model: str, weight_format: str, drafting: Drafting | None = None, users: int = 1
) -> Iterator[Client]:
    port, threads = free_port(), psutil.cpu_count(logical=False)
    is_avx2 = os.environ.get("SPECSERVE_INSTRUCTION_SET") == "avx2"
    program = installed("llama") / "bin" / ("llama-server-avx2" if is_avx2 else "llama-server")
    words = [program, "--model", as_gguf(model, weight_format)]
    words += ["--host", "127.0.0.1", "--port", port, "--threads", threads]
    words += ["--ctx-size", users * TOKENS_PER_USER, "--parallel", users]
    if drafting:
        words += ["--spec-type", "draft-simple"]
        words += ["--spec-draft-model", as_gguf(drafting.model, "int8")]
        words += ["--spec-draft-n-max", drafting.most_tokens]
        words += ["--spec-draft-p-min", drafting.least_confidence]
    with (PEERS / "llama-server.log").open("w") as log:
        server = subprocess.Popen(list(map(str, words)), stdout=log, stderr=log)
    try:
        client = Client(f"http://127.0.0.1:{port}/v1")
        while not _answers(client):
            if server.poll() is not None:
                raise SpecserveError(f"llama-server stopped: see {log.name}")
            time.sleep(0.5)
        yield client
    finally:
        server.kill()
        server.wait()


def _answers(client: Client) -> bool:
    try:
        return bool(client.chat({"prompt": "Hi", "max_tokens": 2}))
    except SpecserveError:
        return False
