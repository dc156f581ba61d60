"""`ingot pull`, downloads in `ingot cache`, and a server that loads cached models on request."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from huggingface_hub.utils._shared_blobs import publish_blob_to_shared_store

from mock_hub import Hub
from served import ENDLESS, Server, user, wait_until

PROMPT = [5, 6, 7]


@pytest.fixture
def hub(chat_model, tmp_path, monkeypatch):
    """It has acme/tiny, and the folder of downloads is empty."""
    with Hub({file.name: file.read_bytes() for file in chat_model.iterdir()}) as running:
        for name, value in {
            "HF_ENDPOINT": running.url,
            "HF_HUB_CACHE": tmp_path / "hub",
            "NO_PROXY": "*",
        }.items():
            monkeypatch.setenv(name, str(value))
        yield running


def loaded(server):
    return {model.id: model.loaded for model in server.client.models.list()}


def test_pull_list_and_clear(ingot, hub, tmp_path):
    pulled = ingot.json("pull", "acme/tiny")
    listed = ingot.json("cache", "list")
    (download,) = listed["downloads"]["files"]
    weights = len(hub.files["model.safetensors"])
    assert download["name"] == "acme/tiny" and weights < download["bytes"] < 2 * weights
    assert [each["file"] for each in listed["files"]] == [pulled["file"]]
    assert ingot.call("__complete", "run", "=ac").stdout == "acme/tiny\nfiles\n"

    ingot.call("cache", "clear")
    assert "  acme/tiny\n" in ingot.call("cache", "list").stdout
    asked = len(hub.requests)
    ingot.call("pull", "acme/tiny")
    assert len(hub.requests) == asked and "Did you mean 'acme/tiny'?" in ingot.refusal(
        "cache", "clear", "acme/tini"
    )
    ingot.call("cache", "clear", "acme/tiny")
    assert ingot.json("cache", "list")["files"] == [] and not list((tmp_path / "hub").glob("models--*"))


def test_weights_in_the_shared_store_count_and_go_with_their_last_repository(ingot, hub, tmp_path):
    ingot.call("pull", "acme/tiny")
    root, size = tmp_path / "hub", len(hub.files["model.safetensors"])
    shutil.copytree(root / "models--acme--tiny", root / "models--acme--twin", symlinks=True)
    for weights in list(root.glob("*/snapshots/*/model.safetensors")):
        assert publish_blob_to_shared_store(
            blob_path=str(weights.resolve()), xet_hash="a" * 64, cache_dir=root, expected_size=size
        )
    assert [each["bytes"] // size for each in ingot.json("cache", "list")["downloads"]["files"]] == [1, 1]
    ingot.call("cache", "clear", "acme/tiny")
    (left,) = root.glob("*/snapshots/*/model.safetensors")
    assert left.read_bytes() == hub.files["model.safetensors"]
    ingot.call("cache", "clear", "acme/twin")
    assert [file.suffix for file in (root / "blobs/aa").iterdir()] == [".lock"]


def test_cached_models_load_on_request_and_nothing_is_downloaded(ingot, hub, tiny):
    with Server(ingot.cache, "--context", 128) as server:
        status, answer = server.ask("/v1/completions", {"model": "acme/tiny", "prompt": PROMPT})
        assert status == 404 and "ingot pull" in answer["error"]["message"] and hub.requests == []
        assert server.ask("/v1/completions", {"model": str(tiny("qwen2")), "prompt": PROMPT})[0] == 404

        ingot.call("pull", "acme/tiny")
        expected = ingot.json(
            "run", tiny("qwen2"), "--tokens", "5,6,7", "-n", 4, "--temperature", 0, "--device", "cpu"
        )
        asked = len(hub.requests)
        assert loaded(server) == {"acme/tiny": False, "qwen2": False}
        assert server.client.models.retrieve("acme/tiny").capabilities == ["completion", "chat"]
        with ThreadPoolExecutor() as pool:
            assert (
                list(pool.map(lambda _: server.ids(PROMPT, 4, model="qwen2"), range(4)))
                == [expected["tokens"]] * 4
            )
        assert server.log().count("Loading qwen2") == 1 and loaded(server) == {
            "acme/tiny": False,
            "qwen2": True,
        }

        ingot.call("cache", "clear")  # the download is exported again
        answer = server.anthropic.messages.create(model="hf://acme/tiny", messages=user("Why"), max_tokens=2)
        assert answer.model == "acme/tiny" and len(hub.requests) == asked


def test_the_idlest_is_unloaded_and_never_one_in_use(ingot, hub, scripted):
    for name in "abc":
        ingot.call("pull", shutil.copytree(scripted.parent / "checkpoint", ingot.folder / name))
    sizes = ["--context", 100_100, "--batch", 1, "--timeout", 1]
    with Server(ingot.cache, *sizes) as server:
        server.ids(PROMPT, 1, model="a")
        megabytes = float(server.log().split("Memory: ")[1].split(" MB")[0])
    with Server(ingot.cache, *sizes, "--max-memory", round(2.5 * megabytes)) as server:
        for name in "abac":
            server.ids(PROMPT, 1, model=name)
        assert loaded(server) == {"a": True, "b": False, "c": True}
        streams = [server.open("/v1/completions", ENDLESS | {"model": name, "stream": True}) for name in "ac"]
        with ThreadPoolExecutor() as pool:
            status = pool.submit(server.ask, "/v1/completions", {"model": "b", "prompt": PROMPT})
            while not status.done():
                assert all(stream.readline() for stream in streams)
        assert status.result()[1]["error"]["code"] == "no_memory"
        streams[1].close()
        wait_until(lambda: server.metric("sequences_running") == 1)
        server.ids(PROMPT, 1, model="b")
        assert loaded(server) == {"a": True, "b": True, "c": False}
        streams[0].close()
