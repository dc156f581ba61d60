"""Checkpoints as trainers save them: what transformers loads, Ingot loads, and nothing in them is dropped."""

import json
import os
import re
import shutil

import pytest
import torch
import transformers
from safetensors.torch import load_file

import make_tiny
from embedded import ROOT, run
from mock_hub import Hub
from program import PROGRAM, edit_json
from stages import assert_matches_golden, transcribe
from test_export import IDS, assert_matches_transformers, change_tensors, refused_export, shard


def rename(folder, new_name):
    def change(tensors):
        for name in list(tensors):
            tensors[new_name(name)] = tensors.pop(name)

    change_tensors(folder, change)


def assert_is_still(ingot, tiny, family, folder):
    golden = load_file(tiny(family) / "golden.safetensors")
    if family.startswith("whisper"):
        assert ingot.export(folder).read_bytes() == ingot.export(tiny(family)).read_bytes()
    elif "waveform" in golden:
        flags = (
            ["--max-new-tokens", golden["greedy"].shape[1] - golden["input_ids"].shape[1]]
            * (family == "voxtral")
            if "input_ids" in golden
            else []
        )
        found, expected = (
            transcribe(ingot, each, golden["waveform"], *flags)[1] for each in (folder, tiny(family))
        )
        assert torch.equal(found["logits"], expected["logits"])
    else:
        found = ingot.logits(folder, golden["input_ids"][0])
        torch.testing.assert_close(found, golden["logits"][0], atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", ["FSDPLlamaForCausalLM", "LLaMAForCausalLM", "OptimizedModule"])
def test_the_class_may_have_any_name(ingot, tiny, copy_of, name):
    folder = copy_of("llama31")
    edit_json(folder / "config.json", architectures=[name])
    assert_is_still(ingot, tiny, "llama31", folder)


@pytest.mark.parametrize(
    ("family", "embedding", "head"),
    [
        ("llama32", "model.embed_tokens", "lm_head"),
        ("gpt2", "transformer.wte", "lm_head"),
        ("gemma3", "language_model.model.embed_tokens", "language_model.lm_head"),
        ("qwen35", "model.language_model.embed_tokens", "lm_head"),
        ("whisper_turbo", "model.decoder.embed_tokens", "proj_out"),
    ],
)
def test_a_tied_pair_saved_as_the_head(ingot, tiny, copy_of, family, embedding, head):
    folder = copy_of(family)
    change_tensors(folder, lambda t: t.update({f"{head}.weight": t.pop(f"{embedding}.weight")}))
    assert_is_still(ingot, tiny, family, folder)


def test_an_untied_head_does_not_stand_in_for_the_embedding(ingot, copy_of):
    folder = copy_of("llama31")
    change_tensors(folder, lambda tensors: tensors.pop("model.embed_tokens.weight"))
    assert "model.embed_tokens.weight" in refused_export(ingot, folder)


WRAPPERS = {
    "compiled": lambda name: "_orig_mod." + name,
    "DDP": lambda name: "module." + name,
    "peft": lambda name: "base_model.model." + name.replace("_proj.", "_proj.base_layer."),
    "nested": lambda name: "module._orig_mod.base_model.model." + name,
    "Lightning": lambda name: "model." + name,
    "FSDP": lambda name: (
        "_fsdp_wrapped_module."
        + name.replace(".1.", ".1._fsdp_wrapped_module._checkpoint_wrapped_module._orig_mod.")
    ),
}


@pytest.mark.parametrize(
    ("family", "wrapper"),
    [*(("qwen2", name) for name in WRAPPERS), *((f, "nested") for f in ("gpt2", "gemma3", "whisper_turbo"))],
)
def test_names_behind_wrappers(ingot, tiny, copy_of, family, wrapper):
    folder = copy_of(family)
    rename(folder, WRAPPERS[wrapper])
    assert_is_still(ingot, tiny, family, folder)


@pytest.mark.parametrize(
    ("family", "body_only"),
    [
        *((f, False) for f in ("gemma3", "qwen35_moe", "voxtral", "voxtral_realtime", "parakeet_tdt")),
        *((f, True) for f in ("llama32", "gemma3", "qwen35", "whisper_turbo")),
    ],
)
@pytest.mark.parametrize("original_format", [True, False])
def test_what_save_pretrained_writes(ingot, tiny, tmp_path, family, body_only, original_format):
    loaded = make_tiny.families()[family][0].from_pretrained(tiny(family))
    model = type(loaded)(loaded.config)  # one that was loaded would be saved under the names it came with
    model.load_state_dict(loaded.state_dict())
    saved = model.base_model if body_only else model
    saved.save_pretrained(tmp_path / family, save_original_format=original_format)
    assert_is_still(ingot, tiny, family, tmp_path / family)


def test_every_missing_shard_is_named(ingot, copy_of):
    folder = copy_of("qwen2")
    shard(folder)
    names = [f"model-{index}.safetensors" for index in range(3)]
    for name in names:
        (folder / name).unlink()
    message = refused_export(ingot, folder)
    assert all(name in message for name in names)


def test_the_weights_that_the_config_names(ingot, tiny, copy_of):
    folder = copy_of("llama31")
    shutil.copy(folder / "model.safetensors", folder / "tuned.safetensors")
    change_tensors(folder, lambda tensors: tensors["lm_head.weight"].neg_())
    edit_json(folder / "config.json", transformers_weights="tuned.safetensors")
    assert_matches_transformers(ingot, folder)
    assert_is_still(ingot, tiny, "llama31", folder)


@pytest.mark.parametrize(
    "names",
    [
        ["lm_head.bias"],
        ["model.layers.0.self_attn.q_norm.weight", "model.layers.1.self_attn.k_norm.weight"],
        [f"model.layers.0.self_attn.q_proj.lora_{side}.weight" for side in "AB"],
        ["model.layers.2.mlp.up_proj.weight"],
    ],
)
def test_unused_tensors_are_refused_by_name(ingot, copy_of, names):
    folder = copy_of("llama31")
    change_tensors(folder, lambda tensors: tensors.update({name: torch.ones(256) for name in names}))
    message = refused_export(ingot, folder)
    assert all(name in message for name in names)


def test_harmless_tensors_are_left_in_silence(ingot, tiny, copy_of):
    folder = copy_of("llama31")
    names = ["model.rotary_emb.inv_freq", "model.layers.0.mlp._extra_state", "v_head.summary.weight"]
    change_tensors(folder, lambda tensors: tensors.update({name: torch.ones(8) for name in names}))
    assert "does not use" not in ingot.call("export", folder, "-o", ingot.folder / "a.ingot").stderr
    assert_is_still(ingot, tiny, "llama31", folder)


YARN = {"rope_type": "yarn", "rope_theta": 1e4, "factor": 4.0, "original_max_position_embeddings": 32768}


@pytest.mark.parametrize(
    ("family", "remove", "changes"),
    [
        ("qwen2", [], {"rope_parameters": YARN, "original_max_position_embeddings": 64}),
        ("qwen2", [], {"rope_parameters": {"rope_type": "dynamic", "rope_theta": 1e4, "factor": 4.0}}),
        ("llama31", [], {"rope_scaling": {}}),
        ("llama31", [], {"hidden_act": "swish"}),
        ("mistral", ["max_position_embeddings"], {}),
        ("gpt2", [], {"num_attention_heads": 2}),
        ("gpt2", [], {"activation_function": "relu"}),
    ],
)
def test_settings_that_transformers_follows(ingot, copy_of, family, remove, changes):
    folder = copy_of(family)
    edit_json(folder / "config.json", remove=remove, **changes)
    assert_matches_transformers(ingot, folder)


def test_voxtrals_own_defaults(ingot, tiny, copy_of):
    folder = copy_of("voxtral")
    text = json.loads((folder / "config.json").read_text())["text_config"]
    del text["rope_parameters"], text["rms_norm_eps"]
    edit_json(folder / "config.json", text_config=text)
    assert transformers.AutoConfig.from_pretrained(folder).text_config.rope_parameters["rope_theta"] == 1e8
    golden = load_file(tiny("voxtral") / "golden.safetensors")
    count = golden["greedy"].shape[1] - golden["input_ids"].shape[1]
    report, stages = transcribe(ingot, folder, golden["waveform"], "--max-new-tokens", count)
    assert_matches_golden("voxtral", report["tokens"], stages, golden, "cpu")


@pytest.mark.parametrize(
    ("key", "value"), [("is_causal", False), ("per_layer_config", {"0": {"head_dim": 8}})]
)
def test_settings_that_are_not_followed_are_refused(ingot, copy_of, key, value):
    folder = copy_of("qwen35_text")
    edit_json(folder / "config.json", **{key: value})
    assert key in refused_export(ingot, folder)


@pytest.fixture
def hub_of(tmp_path, monkeypatch):
    """Serves a folder as acme/tiny."""
    hubs = []

    def serve(folder):
        hubs.append(
            Hub({str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()})
        )
        monkeypatch.setenv("HF_ENDPOINT", hubs[-1].url)
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        return hubs[-1]

    yield serve
    for hub in hubs:
        hub.server_close()


@pytest.mark.parametrize(
    ("changes", "named"),
    [({"model_type": "mamba"}, "mamba"), ({"quantization_config": {"quant_method": "hqq"}}, "quantization")],
)
def test_the_hub_refuses_before_the_weights_come(ingot, chat_model, hub_of, changes, named):
    expected = transformers.AutoTokenizer.from_pretrained(chat_model).encode("fox", add_special_tokens=False)
    edit_json(chat_model / "config.json", **changes)
    hub = hub_of(chat_model)
    for _ in range(2):
        assert named in ingot.refusal("run", "acme/tiny", "--tokens", 1)
    assert hub.downloads() == ["config.json"]
    assert ingot.json("tokenize", "acme/tiny", "--prompt", "fox") == expected


def test_the_cache_sees_a_change_that_keeps_size_time_and_ends(ingot, copy_of):
    folder = copy_of("llama31")
    weights = folder / "model.safetensors"
    before, status = ingot.logits(folder, IDS), weights.stat()
    change_tensors(folder, lambda tensors: tensors["model.layers.0.mlp.up_proj.weight"].neg_())
    os.utime(weights, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert weights.stat().st_size == status.st_size
    after = ingot.logits(folder, IDS)
    assert not torch.equal(after, before) and torch.equal(after, ingot.logits(ingot.export(folder), IDS))


def test_the_cache_sees_the_preprocessor(ingot, copy_of):
    folder = copy_of("whisper_turbo")
    ingot.call("inspect", folder)
    edit_json(folder / "preprocessor_config.json", hop_length=128)
    assert "hop_length" in ingot.refusal("inspect", folder)


def test_the_cache_sees_another_exporter(ingot, tiny, tmp_path):
    """A copy of the program with another hash stands in for one that was built from other sources."""
    source = (PROGRAM.parent / "src/compiler/exporter_hash.cpp").read_text()
    digest = re.search(r'"(\w{64})"', source)[1]
    other = tmp_path / "other"
    other.write_bytes(PROGRAM.read_bytes().replace(digest.encode(), digest[::-1].encode()))
    other.chmod(0o755)
    ingot.call("inspect", tiny("qwen2"))
    first = set(ingot.cache.glob("models/*"))
    run(other, "inspect", tiny("qwen2"), env=os.environ | {"INGOT_CACHE": str(ingot.cache)})
    second = set(ingot.cache.glob("models/*"))
    assert len(first) == len(second) == 1 and first != second


def test_the_exporters_hash_follows_its_sources(tmp_path):
    def digest(folder, text):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.cpp").write_text(text)
        (tmp_path / "list").write_text("a.cpp\n")
        options = [f"-DROOT={tmp_path / folder}", "-DLIST=list", "-DOUTPUT=hash.cpp"]
        run("cmake", *options, "-P", ROOT / "cmake/SourceHash.cmake", cwd=tmp_path)
        return (tmp_path / "hash.cpp").read_text()

    assert digest("here", "old") == digest("elsewhere", "old") != digest("corrected", "new")
    assert "compiler/models/rope.cpp" in (PROGRAM.parent / "src/compiler/hashed.txt").read_text().split()
