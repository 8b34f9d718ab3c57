"""A real `specserve serve` process on a free loopback port."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import openai
from prometheus_client.parser import text_string_to_metric_families

from specserve.bench.deployment import free_port


@dataclass
class Server:
    process: subprocess.Popen
    url: str
    log_file: Path
    http: httpx.Client

    @property
    def log(self):
        return self.log_file.read_text()

    def client(self, key="unused", prefix="v1"):
        http = httpx.Client(trust_env=False)
        return openai.OpenAI(
            base_url=f"{self.url}/{prefix}", api_key=key, max_retries=0, http_client=http
        )

    def metrics(self):
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        return {
            " ".join([sample.name, *sample.labels.values()]): sample.value
            for family in families
            for sample in family.samples
        }

    def wait_for(self, condition, seconds=180):
        deadline = time.monotonic() + seconds
        while not condition():
            assert self.process.poll() is None, self.log
            assert time.monotonic() < deadline, self.log
            time.sleep(0.05)


@contextmanager
def serving(model_path, *options, threads="1"):
    port = free_port()
    words = ["--model_path", model_path, "--model_name", "org/tiny", "--rest_port", port, *options]
    command = [sys.executable, "-m", "specserve", "serve", *map(str, words)]
    url, env = f"http://127.0.0.1:{port}", os.environ | {"OMP_NUM_THREADS": threads}
    with (
        tempfile.NamedTemporaryFile() as log,
        httpx.Client(base_url=url, timeout=180, trust_env=False) as http,
    ):
        process = subprocess.Popen(command, stdout=log, stderr=log, env=env)
        try:
            server = Server(process, url, Path(log.name), http)
            server.wait_for(lambda: "Ready:" in server.log)
            yield server
        finally:
            process.kill()
            process.wait()
