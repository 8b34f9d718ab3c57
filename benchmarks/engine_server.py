"""The server's start-up time, and its throughput, replies and memory under a crowd of users."""

import argparse
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import psutil
import requests
from loads import CONFIGS, print_row

from specserve.bench.client import Client
from specserve.bench.deployment import (
    MODEL_NAME,
    SPECSERVE,
    deployed,
    export,
    exported_speculation,
    free_port,
)
from specserve.bench.recipes import Config
from specserve.bench.verdict import Ratio
from specserve.bench.workload import Workload

STARTS = 5
PROMPTS = Workload(4).prompts()
TOKENS = 32
WAVES = (1, 8, 64, 64, 64)  # The repeats show whether memory creeps.


def seconds_to_import_torch() -> float:
    """Without the interpreter's own ending, which a server does not wait for either."""
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import os, torch; os._exit(0)"], check=True)
    return time.perf_counter() - started


def start_once(folder: Path, speculation: str | None) -> tuple[float, int]:
    """Returns the seconds until the server answers, and its resident memory then."""
    port, started = free_port(), time.perf_counter()
    words = ["serve", "--model_path", str(folder), "--model_name", "m", "--rest_port", str(port)]
    words += ["--rest_bind_address", "127.0.0.1"]
    words += ["--speculative-config", speculation] if speculation else []
    with subprocess.Popen([*SPECSERVE, *words], stderr=subprocess.DEVNULL) as server:
        try:
            while not Client(f"http://127.0.0.1:{port}/v1").metrics():
                if server.poll() is not None:
                    raise SystemExit(f"the server stopped: specserve {' '.join(words)}")
                time.sleep(0.05)
            return time.perf_counter() - started, psutil.Process(server.pid).memory_info().rss
        finally:
            server.kill()


def measure_start(config: Config) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        server = export(config, scratch), exported_speculation(config)
        turns = [(seconds_to_import_torch(), *start_once(*server)) for _ in range(STARTS)]
    imports, starts, memory = zip(*turns, strict=True)
    print(f"Ready in {median(starts):.1f} s, with {median(memory) / 1e9:.1f} GB")
    print(f"Over import torch, which takes {median(imports):.1f} s: {Ratio.of(imports, starts)}")


def body(prompt: str, max_tokens: int = TOKENS) -> dict:
    fields = {"model": MODEL_NAME, "temperature": 0, "ignore_eos": True, "max_tokens": max_tokens}
    return fields | {"messages": [{"role": "user", "content": prompt}]}


def leave(client: Client, prompt: str) -> None:
    """Asks for a long reply, and hangs up at its first token."""
    with requests.Session() as session:
        session.trust_env = False
        url, long = f"{client.base_url}/chat/completions", body(prompt, 4000) | {"stream": True}
        with session.post(url, json=long, stream=True) as response:
            next(response.iter_lines())


def wave(client: Client, users: int, expected: dict[str, str]) -> tuple[float, int, int]:
    """Tokens a second, wrong replies, and replies. One client leaves for every four that stay."""
    prompts = [PROMPTS[at % len(PROMPTS)] for at in range(max(users, len(PROMPTS)))]
    started = time.perf_counter()
    with ThreadPoolExecutor(users) as staying, ThreadPoolExecutor(users) as leaving:
        left = [leaving.submit(leave, client, prompt) for prompt in prompts[::4]]
        replies = list(staying.map(client.chat, map(body, prompts)))
    seconds = time.perf_counter() - started
    for each in left:
        each.result()
    pairs = zip(prompts, replies, strict=True)
    wrong = sum((r.text, r.output_tokens) != (expected[p], TOKENS) for p, r in pairs)
    return len(replies) * TOKENS / seconds, wrong, len(replies)


def measure_crowd(config: Config) -> None:
    with deployed(config) as server:
        client, speeds, faults = server.client, {}, 0
        expected = {prompt: client.chat(body(prompt)).text for prompt in PROMPTS}
        print_row("Users", "Over one user", "Wrong or lost", "Still running", "Memory after")
        for users in WAVES:
            speeds[users], wrong, replies = wave(client, users, expected)
            time.sleep(0.5)
            running = int(client.metrics()["vllm:num_requests_running"])
            memory = f"{psutil.Process(server.pid).memory_info().rss / 1e9:.2f} GB"
            gain = f"{speeds[users] / speeds[1]:.2f}"
            print_row(users, gain, f"{wrong} of {replies}", running, memory)
            faults += wrong + running
    if faults:
        raise SystemExit("some replies were wrong, or never ended")


PARTS = {"start": (measure_start, "fast-draft-1.7b"), "crowd": (measure_crowd, "plain-360m")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=PARTS, action="append", help="default: both")
    parser.add_argument("--config", choices=CONFIGS, help="in place of each part's own")
    args = parser.parse_args()
    for part in args.part or PARTS:
        run, usual_config = PARTS[part]
        run(CONFIGS[args.config or usual_config])


if __name__ == "__main__":
    main()
