"""Starts the server that a config describes, and asks it whether the config took effect."""

import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from specserve.bench.client import Client
from specserve.bench.measurement import warm_up
from specserve.bench.recipes import Config
from specserve.decoding.speculation import VLLM_NAMES
from specserve.errors import SpecserveError
from specserve.exporting.sources import folder_name
from specserve.files import cache_folder

MODEL_NAME = "swept"
STOP_SECONDS = 15
SPECSERVE = [sys.executable, "-m", "specserve"]


@dataclass
class Deployment:
    client: Client
    pid: int


@contextmanager
def deployed(config: Config) -> Iterator[Deployment]:
    with _scratch_folder() as scratch:
        folder, log = export(config, scratch), Path(scratch, "server.log")
        port = free_port()
        command = [*SPECSERVE, "serve", "--model_path", str(folder), "--model_name", MODEL_NAME]
        command += ["--rest_port", str(port), "--rest_bind_address", "127.0.0.1", "--api_key", ""]
        command += server_flags(config)
        with log.open("wb") as output:
            server = subprocess.Popen(command, stdout=output, stderr=output)
        try:
            client = Client(f"http://127.0.0.1:{port}/v1")
            while not (metrics := client.metrics()):
                if server.poll() is not None:
                    said = log.read_text("utf-8", "replace")
                    raise SpecserveError(f"the server stopped: {_last_line(said)}")
                time.sleep(0.25)
            confirm(config, metrics)
            warm_up(client, MODEL_NAME, chat=False)  # A base model has no chat template.
            yield Deployment(client, server.pid)
        finally:
            server.terminate()
            try:
                server.wait(STOP_SECONDS)
            except subprocess.TimeoutExpired:
                server.kill()
                server.wait()


def _scratch_folder() -> tempfile.TemporaryDirectory[str]:
    """On the cache's disk an export is a link, so servers of one model share its weights."""
    try:
        (cache := cache_folder()).mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(prefix="sweep-", dir=cache, ignore_cleanup_errors=True)
    except OSError:  # The cache may be read-only.
        return tempfile.TemporaryDirectory(prefix="specserve-", ignore_cleanup_errors=True)


def server_flags(config: Config) -> list[str]:
    flags = [] if config.device == "CPU" else ["--target_device", config.device]
    if not config.prefix_caching:
        flags += ["--enable_prefix_caching", "false"]
    if speculation := exported_speculation(config):
        flags += ["--speculative-config", speculation]
    return flags


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def confirm(config: Config, metrics: dict[str, float]) -> None:
    speculation, prefix = config.speculative_config, "specserve:drafter_info "
    loaded = next(
        (name.removeprefix(prefix) for name in metrics if name.startswith(prefix)), "none"
    )
    wanted = speculation.method if speculation else "none"
    if VLLM_NAMES.get(loaded, loaded) != wanted:
        raise SpecserveError(f"the config asks for {wanted}, but the server's drafter is {loaded}")
    count = metrics.get("specserve:default_draft_tokens", 0)
    if speculation and speculation.num_speculative_tokens not in (None, count):
        asked = speculation.num_speculative_tokens
        raise SpecserveError(f"the config drafts {asked} tokens, but the server drafts {count:g}")


def export(config: Config, repository: str) -> Path:
    command = [*SPECSERVE, "export", "--source_model", config.model]
    command += ["--weight-format", config.precision, "--model_repository_path", repository]
    if config.speculative_config and config.speculative_config.model:
        command += ["--draft_source_model", config.speculative_config.model]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise SpecserveError(f"the export failed: {_last_line(done.stderr)}")
    return Path(repository, folder_name(config.model))


def exported_speculation(config: Config) -> str | None:
    """The config's `--speculative-config`, for the folder that `export` makes."""
    if not (speculation := config.speculative_config):
        return None
    is_beside = speculation.model and "mtp" not in speculation.sources
    exported = {"model": folder_name(speculation.model or "") if is_beside else None}
    return speculation.model_copy(update=exported).model_dump_json(exclude_none=True)


def _last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2].removeprefix("specserve: error: ")
