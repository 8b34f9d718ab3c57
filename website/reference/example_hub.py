"""The invented models that the examples of the `hub` rules name."""

import json

from runthrough.models.files import Json, Missing, ModelFiles

_CHAT = {
    "architectures": ["LlamaForCausalLM"],
    "hidden_size": 4096,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "max_position_embeddings": 8192,
}
_HEAD = {"architectures": ["LlamaForCausalLMEagle3"], "num_hidden_layers": 1}
_MODELS: dict[str, dict[str, Json]] = {
    "acme/chat": {"config.json": _CHAT},
    "acme/small": {"config.json": _CHAT | {"hidden_size": 1024}},
    "acme/reasoner": {"config.json": _CHAT | {"num_nextn_predict_layers": 1}},
    "acme/chat-eagle3": {"config.json": _HEAD | {"hidden_size": 4096}},
    "acme/small-eagle3": {"config.json": _HEAD | {"hidden_size": 1024}},
    "acme/chat-GGUF": {"chat-Q4_K_M.gguf": {}, "chat-Q8_0.gguf": {}},
}


class ExampleHub:
    def model(self, name: str, revision: str | None = None) -> ModelFiles:
        if name not in _MODELS or revision not in (None, "main"):
            raise Missing("that is public", is_revision=name in _MODELS)
        return _ExampleModel(name, list(_MODELS[name]))


class _ExampleModel(ModelFiles):
    def read(self, file: str) -> bytes:
        return json.dumps(_MODELS[self.name][file]).encode()

    read_header = read
