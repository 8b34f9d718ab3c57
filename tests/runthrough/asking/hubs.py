"""A hub on loopback that answers as Hugging Face's does, and models to put on it."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

TOKEN = "hf_right"
WEIGHTS = b"W" * 4096


def safetensors(shapes):
    header = {name: {"dtype": "F16", "shape": shape} for name, shape in shapes.items()}
    text = json.dumps({"__metadata__": {"format": "pt"}} | header).encode()
    return len(text).to_bytes(8, "little") + text + WEIGHTS


def decoder(tensors=(), words="abc", **changes):
    """Returns the files of a Llama. A key that is changed to None is left out."""
    config = {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "hidden_size": 4096,
        "num_hidden_layers": 32,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
        "max_position_embeddings": 8192,
        "vocab_size": 128256,
    } | changes
    names = ["model.embed_tokens.weight", "model.layers.0.mlp.up_proj.weight", "model.norm.weight"]
    return {
        "config.json": {key: value for key, value in config.items() if value is not None},
        "tokenizer.json": {"model": {"vocab": {f"{words}{n}": n for n in range(100)}}},
        "model.safetensors": safetensors({name: [8, 8] for name in (*names, *tensors)}),
    }


def eagle3(hidden_size=4096, reads=None, **changes):
    """Returns the files of a head in the original layout, whose config poses as a Llama's."""
    changes = {"num_hidden_layers": 1, "draft_vocab_size": 32000} | changes
    shapes = {
        "fc.weight": [hidden_size, 3 * (reads or hidden_size)],
        "midlayer.hidden_norm.weight": [hidden_size],
    }
    config = decoder(hidden_size=hidden_size, **changes)["config.json"]
    return {"config.json": config, "model.safetensors": safetensors(shapes)}


class FakeHub(ThreadingHTTPServer):
    def __init__(self, models):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.models = dict(models)  # by `name` or `name@revision`
        self.gated, self.private = set(), set()
        self.status = None  # given to every request, with none of the hub's own headers
        self.takes_ranges = True
        self.redirect = None  # the address of a second hub, which serves the files
        self.barrier = None  # at which each request for a file list waits
        self.requests, self.sent = [], b""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, token = self.server, self.headers.get("Authorization", "").removeprefix("Bearer ")
        hub.requests.append((self.path, token))
        is_listing = self.path.startswith("/api/models/")
        if is_listing:
            name, _, revision = self.path.removeprefix("/api/models/").partition("/revision/")
        else:
            name, _, rest = self.path[1:].partition("/resolve/")
        if hub.barrier and is_listing:
            hub.barrier.wait(5)
        if hub.status:
            self._send(hub.status)
        elif token not in ("", TOKEN):
            self._send(401, X_Error_Message="Invalid credentials in Authorization header")
        elif name not in hub.models or (name in hub.private and not token):
            if token:
                self._send(404, X_Error_Code="RepoNotFound")
            else:
                self._send(401, X_Error_Message="Invalid username or password.")
        elif is_listing:
            self._list(name if revision in ("", "main") else f"{name}@{unquote(revision)}")
        elif name in hub.gated and not token:
            self._send(401, X_Error_Code="GatedRepo")
        elif hub.redirect:
            self._send(302, Location=hub.redirect + self.path)
        else:
            self._file(*unquote(rest).split("/", 1))

    def _list(self, key):
        if (files := self.server.models.get(key)) is None:
            self._send(404, X_Error_Code="RevisionNotFound")
        else:
            info = {"sha": _commit(files), "siblings": [{"rfilename": name} for name in files]}
            self._send(200, json.dumps(info | {"pipeline_tag": "text-generation"}).encode())

    def _file(self, commit, name):
        data = next(each for each in self.server.models.values() if _commit(each) == commit)[name]
        data = data if isinstance(data, bytes) else json.dumps(data).encode()
        if (wanted := self.headers.get("Range")) and self.server.takes_ranges:
            first, last = map(int, wanted.removeprefix("bytes=").split("-"))
            self._send(206, data[first : last + 1])
        elif wanted:  # A client that reads on to the end finds that the rest never comes.
            self._send(200, data, Content_Length=10**10)
        else:
            self._send(200, data)

    def _send(self, status, body=b"", **headers):
        self.server.sent += body
        self.send_response(status)
        for name, value in ({"Content_Length": len(body)} | headers).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def _commit(files):
    return hashlib.sha1(repr(files).encode()).hexdigest()


@contextmanager
def serving(models):
    with FakeHub(models) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()


def point_at(hub, monkeypatch, folder):
    """Makes the tester ask this hub, with an empty cache and none of the user's settings."""
    for name in ("HF_TOKEN", "HF_TOKEN_PATH", "HF_HOME", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / ".cache"))
