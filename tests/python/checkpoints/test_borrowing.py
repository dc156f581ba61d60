"""The cached export of a bf16 checkpoint leaves the matrices where they lie."""

import os
import shutil
from pathlib import Path

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from program import edit_json
from served import Server

IDS = list(range(3, 53))


def in_bf16(folder, shards=1, change=lambda tensor: tensor):
    tensors = {name: change(t).bfloat16() for name, t in load_file(folder / "model.safetensors").items()}
    (folder / "model.safetensors").unlink()
    names = [f"model-{index}.safetensors" for index in range(shards)] if shards > 1 else ["model.safetensors"]
    files = {name: names[index % shards] for index, name in enumerate(tensors)}
    for file in names:
        save_file({k: v for k, v in tensors.items() if files[k] == file}, folder / file, {"format": "pt"})
    if shards > 1:
        edit_json(folder / "model.safetensors.index.json", metadata={}, weight_map=files)
    return folder


def assert_matches_transformers(ingot, folder, device="cpu", ids=IDS):
    with torch.no_grad():
        model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        expected = model(torch.tensor([ids])).logits[0]
    errors = (ingot.logits(folder, ids, device) - expected).norm(dim=1) / expected.norm(dim=1)
    assert errors.max() < 5e-3  # keys and values are f16


def cached_export(ingot, folder):
    return Path(ingot.json("inspect", folder)["file"])


@pytest.mark.parametrize(("name", "shards"), [("llama31", 1), ("qwen2", 3), ("qwen3_moe", 2)])
def test_the_matrices_are_not_stored_again(ingot, copy_of, device, name, shards):
    folder = in_bf16(copy_of(name), shards)
    for length in (1, 7, 50):
        assert_matches_transformers(ingot, folder, device, IDS[:length])
    report = ingot.json("inspect", folder, "--verify")
    assert len(report["borrows_from"]) == shards
    matrices = [weight for weight in report["weights"] if weight["layout"] != "dense"]
    borrowed = [weight for weight in matrices if weight["layout"] == "borrowed"]
    assert borrowed == [weight for weight in matrices if weight["shape"][1] % 32 == 0] != []
    assert report["bytes"] < ingot.export(folder).stat().st_size - sum(w["bytes"] for w in borrowed) + 16000


def test_first_use_tells_the_format_the_size_and_what_is_smaller(ingot, copy_of):
    folder = in_bf16(copy_of("llama31"))
    first = ingot.call("pull", folder).stderr
    assert "B of weights in bf16, which stay where they are" in first and "--quant int4" in first
    assert "weights" not in ingot.call("pull", folder).stderr
    small = ingot.call("pull", folder, "--quant", "int8").stderr
    assert "of weights in int8/32." in small and "--quant" not in small


def test_an_export_to_a_file_stands_alone(ingot, copy_of):
    folder = in_bf16(copy_of("llama31"))
    expected, model = ingot.logits(folder, IDS), ingot.export(folder)
    shutil.rmtree(folder)
    assert torch.equal(ingot.logits(model, IDS), expected)


def test_a_changed_or_deleted_checkpoint_gives_no_old_result(ingot, copy_of):
    folder = in_bf16(copy_of("llama31"))
    old, weights = cached_export(ingot, folder), folder / "model.safetensors"
    status = weights.stat()
    in_bf16(folder, change=lambda tensor: tensor.flip(0))
    os.utime(weights, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert "model.safetensors, which has changed. Name the checkpoint" in ingot.refusal("inspect", old)
    assert_matches_transformers(ingot, folder)
    new = cached_export(ingot, folder)
    assert not old.exists()
    moved = folder.rename(folder.with_name("moved"))
    assert "model.safetensors, which is gone" in ingot.refusal("run", new, "--tokens", "1")
    assert_matches_transformers(ingot, moved)


@pytest.mark.parametrize(
    ("harm", "on"),
    [
        *((harm, "cpu") for harm in ("touched", "deleted", "replaced", "overwritten", "cut")),
        ("cut", "vulkan"),
    ],
)
def test_a_checkpoint_that_changes_while_it_is_served(tmp_path, copy_of, harm, on):
    weights = in_bf16(copy_of("llama31")) / "model.safetensors"
    with Server(tmp_path / "cache", weights.parent, "--no-prefix-reuse", device=on) as server:
        before = server.ids(IDS, 8)
        if harm == "touched":
            os.utime(weights)
        elif harm == "deleted":
            weights.unlink()
        elif harm == "replaced":
            (other := tmp_path / "other").write_bytes(bytes(weights.stat().st_size))
            other.replace(weights)
        elif harm == "cut":
            os.truncate(weights, 1000)
        else:
            with weights.open("r+b") as file:
                file.seek(weights.stat().st_size // 2)
                file.write(bytes(64))
        if harm in ("touched", "deleted", "replaced") or on == "vulkan":
            assert server.ids(IDS, 8) == before
        else:
            status, answer = server.ask("/v1/completions", {"prompt": IDS})
            assert status >= 500 and "model.safetensors was overwritten" in answer["error"]["message"]


def test_a_server_on_demand_recovers_from_an_overwritten_checkpoint(ingot, copy_of, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    weights = in_bf16(copy_of("llama31")) / "model.safetensors"
    ingot.call("pull", weights.parent)
    saved = weights.read_bytes()
    with Server(ingot.cache, "--context", 128, "--no-prefix-reuse") as server:
        before = server.ids(IDS, 8)
        os.truncate(weights, 1000)
        assert server.ask("/v1/completions", {"prompt": IDS})[0] >= 500
        weights.write_bytes(saved)
        ingot.call("pull", weights.parent)
        assert server.ids(IDS, 8) == before
