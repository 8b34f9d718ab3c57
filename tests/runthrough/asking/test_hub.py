"""The hub's client: what it sends, what it keeps, and what it makes of each answer."""

import os
import time

import pytest

from runthrough.asking.hub import LIFETIME, Hub
from runthrough.models.files import Missing, NotAsked
from tests.runthrough.asking.hubs import TOKEN, decoder, safetensors, serving

NAME = "acme/base"


@pytest.fixture
def server():
    with serving({NAME: decoder(), f"{NAME}@refs/pr/1": decoder(hidden_size=64)}) as hub:
        yield hub


@pytest.fixture
def connect(server, tmp_path):
    base = {"HF_ENDPOINT": f"{server.url}/", "HF_HOME": str(tmp_path)}
    return lambda **more: Hub(base | more, tmp_path / "cache")


def cached_files(tmp_path):
    return list((tmp_path / "cache").glob("*/*"))


def grow_old(tmp_path):
    for file in cached_files(tmp_path):
        os.utime(file, (time.time() - LIFETIME - 1,) * 2)


def test_config_tokenizer_and_tensor_names_are_read_and_no_weight(server, connect):
    model = connect().model(NAME)
    assert model.config()["hidden_size"] == 4096
    assert model.vocabulary()["abc7"] == 7
    assert model.tensors()["model.norm.weight"] == "model.safetensors"
    assert b"WW" not in server.sent


def test_an_index_spares_the_shards_but_not_a_file_beside_them(server, connect):
    server.models[NAME] = {
        "model.safetensors.index.json": {"weight_map": {"a": "shard.safetensors"}},
        "shard.safetensors": b"",
        "mtp.safetensors": safetensors({"b": [1]}),
    }
    assert connect().model(NAME).tensors() == {"a": "shard.safetensors", "b": "mtp.safetensors"}


def test_a_hub_that_ignores_ranges_is_left_after_the_header(server, connect):
    server.takes_ranges = False
    assert "model.norm.weight" in connect().model(NAME).tensors()


def test_a_revision_has_its_own_files(connect):
    assert connect().model(NAME, "refs/pr/1").config()["hidden_size"] == 64
    with pytest.raises(Missing) as raised:
        connect().model(NAME, "v9")
    assert raised.value.is_revision


@pytest.mark.parametrize("token", ["", TOKEN])
def test_a_model_is_missing_with_or_without_a_token(connect, token):
    with pytest.raises(Missing):
        connect(HF_TOKEN=token).model("acme/none")


@pytest.mark.parametrize("status", [401, 403, 404, 429, 500])
def test_a_bare_status_proves_nothing(server, connect, status):
    server.status = status
    with pytest.raises(NotAsked):
        connect().model(NAME)


def test_a_refused_token_is_not_a_missing_model(connect):
    with pytest.raises(NotAsked, match="token"):
        connect(HF_TOKEN="hf_expired").model(NAME)


def test_a_gated_model_needs_the_token_of_a_login(server, connect, tmp_path):
    server.gated.add(NAME)
    with pytest.raises(NotAsked, match="gated"):
        connect().model(NAME).config()
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    assert connect().model(NAME).config()


def test_what_a_token_saw_is_not_shown_without_it(server, connect, tmp_path):
    server.private.add(NAME)
    connect(HF_TOKEN=TOKEN).model(NAME).config()
    with pytest.raises(Missing):
        connect().model(NAME)
    assert not any(TOKEN.encode() in file.read_bytes() for file in cached_files(tmp_path))


def test_the_token_does_not_follow_a_redirect_to_another_server(server, connect):
    with serving(server.models) as storage:
        server.redirect = storage.url
        assert connect(HF_TOKEN=TOKEN).model(NAME).tensors()
    assert {token for _, token in storage.requests} == {""}


def test_after_a_rate_limit_nothing_more_is_sent(server, connect):
    server.status, hub = 429, connect()
    for name in (NAME, "acme/other"):
        with pytest.raises(NotAsked, match="rate limit"):
            hub.model(name)
    assert len(server.requests) == 1


def test_an_unreachable_hub_is_not_asked(server, connect):
    server.shutdown()
    server.server_close()
    with pytest.raises(NotAsked, match="cannot be reached"):
        connect().model(NAME)


def test_a_second_run_asks_nothing_until_the_lifetime_is_over(server, connect, tmp_path):
    connect().model(NAME).config()
    server.models[NAME], server.requests = decoder(hidden_size=8), []
    assert connect().model(NAME).config()["hidden_size"] == 4096
    assert server.requests == []
    grow_old(tmp_path)
    assert connect().model(NAME).config()["hidden_size"] == 8


def test_a_new_model_is_seen_by_the_next_run(server, connect):
    with pytest.raises(Missing):
        connect().model("acme/new")
    server.models["acme/new"] = decoder()
    assert connect().model("acme/new").config()


def test_offline_only_the_cache_answers_however_old(server, connect, tmp_path):
    connect().model(NAME).config()
    grow_old(tmp_path)
    server.requests, hub = [], connect(HF_HUB_OFFLINE="1")
    assert hub.model(NAME).config()
    with pytest.raises(NotAsked, match="offline"):
        hub.model("acme/other")
    assert server.requests == []


def test_a_damaged_or_unwritable_cache_does_no_harm(server, connect, tmp_path):
    connect().model(NAME).config()
    for file in cached_files(tmp_path):
        file.write_bytes(file.read_bytes()[:-5])
    assert connect().model(NAME).config()["hidden_size"] == 4096
    hub = Hub({"HF_ENDPOINT": server.url, "HF_HOME": str(tmp_path)}, cached_files(tmp_path)[0])
    assert hub.model(NAME).config()["hidden_size"] == 4096


@pytest.mark.parametrize("data", [b"<html>", b"[]", b"\xff" * 9])
def test_a_file_that_cannot_be_parsed_is_not_asked(server, connect, data):
    server.models[NAME] = {"config.json": data, "model.safetensors": data}
    model = connect().model(NAME)
    for read in (model.config, model.tensors):
        with pytest.raises(NotAsked):
            read()
