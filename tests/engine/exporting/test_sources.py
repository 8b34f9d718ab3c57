"""Downloads, with the real client, from a hub of the test's own."""

import hashlib
import json
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlparse

import huggingface_hub
import pytest
import torch
from safetensors.torch import load_file

from specserve.bench.fingerprints import setup_fingerprint
from specserve.bench.recipes import Config
from specserve.cli import main
from specserve.exporting.sources import check_before_download, fetch
from tests.engine import tiny
from tests.engine.driving import load

COMMIT, TAGGED = "c" * 40, "a" * 40


class Hub(BaseHTTPRequestHandler):
    """Serves each folder under `server.root` as the repository org/FOLDER, and FOLDER-v1 as its
    tag v1.
    """

    def do_GET(self):
        parts = urlparse(self.path).path.removeprefix("/api/models").strip("/").split("/")
        _, name, *rest = parts
        commit = TAGGED if {"v1", TAGGED} & set(rest) else COMMIT
        name += "-v1" if commit == TAGGED else ""
        files = sorted((self.server.root / name).glob("*"))
        status, headers, body = 200, {"X-Repo-Commit": commit}, b""
        if self.server.refusal:
            status, headers = self.server.refusal
        elif self.server.newest != COMMIT and self.server.newest in rest:
            status = 404
        elif rest[:1] == ["resolve"]:
            self.server.asked.add(f"{name}/{rest[-1]}")
            body = (self.server.root / name / rest[-1]).read_bytes()
            headers["ETag"] = hashlib.sha1(body).hexdigest()
        elif rest[:1] == ["tree"]:
            sizes = ({"path": file.name, "size": file.stat().st_size} for file in files)
            body = json.dumps([size | {"type": "file", "oid": COMMIT} for size in sizes]).encode()
        else:
            siblings = [{"rfilename": file.name} for file in files]
            sha = TAGGED if commit == TAGGED else self.server.newest
            info = {"id": f"org/{name}", "sha": sha, "siblings": siblings}
            body = json.dumps(info).encode()
        self.send_response(status)
        for key, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(key, value)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.root, server.asked, server.refusal = tmp_path / "hub", set(), None
    server.newest = COMMIT
    own = {"endpoint": f"http://127.0.0.1:{server.server_port}", "cache_dir": tmp_path / "cache"}
    for name in ("snapshot_download", "hf_hub_download"):
        download = partial(getattr(huggingface_hub, name), **own, token=False)
        monkeypatch.setattr(huggingface_hub, name, download)
    api = huggingface_hub.HfApi(own["endpoint"], token=False)
    monkeypatch.setattr(huggingface_hub, "model_info", api.model_info)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.chdir(tmp_path)
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    yield server
    server.shutdown()
    server.server_close()


EXPORT = ["export", "--source_model", "org/big", "--model_repository_path", "models"]


def test_an_unsupported_model_is_refused_by_its_config_alone(hub, refusal):
    tiny.write_target(hub.root / "big", "qwen3_moe", num_experts=64)
    assert "org/big: the architecture qwen3_moe (model_type qwen3_moe) is a mixture" in refusal(
        *EXPORT
    )
    assert hub.asked == {"big/config.json"}


def test_an_unsupported_draft_is_refused_before_either_download(hub, refusal):
    tiny.write_target(hub.root / "big")
    tiny.write_eagle3(hub.root / "head", architectures=["DSparkDraftModel"])
    assert "org/head is a draft for DSpark" in refusal(*EXPORT, "--draft_source_model", "org/head")
    assert hub.asked == {"head/config.json"}


def test_a_pickle_is_downloaded_only_where_there_is_nothing_else(hub, tmp_path):
    for folder in (tiny.write_target(hub.root / "big"), tiny.write_eagle3(hub.root / "head")):
        torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (hub.root / "head/model.safetensors").unlink()
    assert main([*EXPORT, "--draft_source_model", "org/head"]) == 0
    assert {name for name in hub.asked if ".bin" in name} == {"head/pytorch_model.bin"}
    assert load(tmp_path / "models/org/big", "org-head").drafter.method == "eagle3"


def test_the_weights_come_from_the_commit_whose_config_was_checked(hub, tmp_path):
    tiny.write_target(hub.root / "big")
    hub.newest = "d" * 40  # as on a mirror that lists a commit before it holds its files
    assert main(EXPORT) == 0
    assert [each.name for each in tmp_path.glob("cache/*/snapshots/*")] == [COMMIT]


def test_a_revision_is_exported_and_recorded(hub, tmp_path, refusal):
    tiny.write_target(hub.root / "big")
    tiny.write_mtp(tiny.write_target(hub.root / "big-v1", rope_theta=5.0))
    assert main([*EXPORT, "--revision", "v1", "--draft_source_model", "org/big"]) == 0
    assert {name.split("/")[0] for name in hub.asked} == {"big-v1"}
    engine = load(folder := tmp_path / "models/org/big", ".")
    assert (engine.target.folder.raw_config["rope_theta"], engine.drafter.method) == (5, "mtp")
    assert json.loads((folder / "specserve.json").read_text())["revision"] == TAGGED
    assert "is a folder" in refusal(*EXPORT, "--revision", "v1", "--source_model", folder)


def test_a_sweep_notices_a_new_commit(hub, monkeypatch):
    for name in ("big", "big-v1"):
        tiny.write_target(hub.root / name)
    lengths = [{"search-space": [{"conc-list": [1]}]}]
    config = Config.model_validate({"model": "org/big", "seq-len-configs": lengths})
    assert (before := setup_fingerprint(config)) == setup_fingerprint(config)
    monkeypatch.setitem(globals(), "COMMIT", TAGGED)
    hub.newest = TAGGED
    assert setup_fingerprint(config) != before


def test_a_model_that_was_downloaded_is_found_offline(hub, monkeypatch):
    tiny.write_target(hub.root / "big")
    folder = fetch("org/big")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    hub.refusal = 500, {}
    assert fetch("org/big") == folder


@pytest.mark.parametrize(
    ("status", "code"), [(401, "GatedRepo"), (403, "GatedRepo"), (403, ""), (404, "RepoNotFound")]
)
@pytest.mark.parametrize("config_is_cached", [False, True])
def test_the_hubs_reason_is_kept(hub, refusal, status, code, config_is_cached):
    if config_is_cached:
        tiny.write_target(hub.root / "big")
        check_before_download("org/big")
    hub.refusal = status, {"X-Error-Code": code, "X-Error-Message": "Accept the licence first"}
    message = refusal(*EXPORT)
    assert "org/big is not a folder here, and cannot be downloaded" in message
    assert str(status) in message
    assert "Accept the licence first" in message
    assert ("HF_TOKEN" in message) == (code == "GatedRepo")
    assert "internet connection" not in message
