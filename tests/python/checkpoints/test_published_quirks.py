"""What converters leave in published files gives the logits of the model that they were made from."""

import json
import math

import gguf
import mlx_lm.utils
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import make_tiny
import test_gguf_families
import tiny_configs
from family_configs import random_model
from program import edit_json
from test_trainer_checkpoints import hub_of  # noqa: F401
from writers import quantizers

IDS = torch.arange(3, 43)


@torch.no_grad()
def assert_same_logits(ingot, source, model):
    ingot.call("export", source, "--quant", "f32", "-o", path := ingot.folder / "a.ingot")
    expected = model(IDS[None], use_cache=False).logits[0]
    torch.testing.assert_close(ingot.logits(path, IDS, "cpu"), expected, atol=1e-4, rtol=0)


def add_to_gguf(monkeypatch, add):
    write_header = gguf.GGUFWriter.write_header_to_file
    monkeypatch.setattr(gguf.GGUFWriter, "write_header_to_file", lambda self: (add(self), write_header(self)))


@torch.no_grad()
def test_mlcs_gemma3_keeps_its_rope(ingot, tmp_path):
    scaling = {"rope_type": "linear", "factor": 8.0}
    ropes = {
        "full_attention": scaling | {"rope_theta": 1e6},
        "sliding_attention": {"rope_type": "default", "rope_theta": 1e4},
    }
    own = {"query_pre_attn_scalar": 32, "sliding_window": 64}
    config = transformers.Gemma3TextConfig(
        vocab_size=64,
        hidden_size=64,
        intermediate_size=64,
        num_hidden_layers=6,
        num_attention_heads=2,
        num_key_value_heads=1,
        head_dim=32,
        rope_parameters=ropes,
        **own,
    )
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval()
    make_tiny.randomise(model, 0)
    # MLC adds one to the norms, and writes its own default for the base.
    norms = [weight for name, weight in model.named_parameters() if name.endswith("norm.weight")]
    for weight in norms:
        weight.add_(1)
    model.config.rope_parameters["rope_theta"] = 1e4
    quantizers.write_mlc(model, folder := tmp_path / "model", "q0f16")
    del model.config.rope_parameters["rope_theta"]
    for weight in norms:
        weight.sub_(1)
    path = folder / "mlc-chat-config.json"
    text = json.loads(path.read_text())["model_config"] | own | {"kwargs": {"rope_scaling": scaling}}
    edit_json(path, model_type="gemma3", model_config={"text_config": text, "vocab_size": 64})
    assert_same_logits(ingot, folder, model)


def test_mlxs_name_for_the_tower(ingot, tmp_path):
    config = tiny_configs.qwen35_text()
    config = transformers.Qwen3_5TextConfig(**config) if isinstance(config, dict) else config
    torch.manual_seed(0)
    (model := transformers.AutoModelForCausalLM.from_config(config).eval()).save_pretrained(
        tmp_path / "model"
    )
    path = tmp_path / "model/model.safetensors"
    save_file(load_file(path) | {"vision_tower.blocks.0.norm1.bias": torch.zeros(4)}, path)
    assert_same_logits(ingot, path.parent, model)


def test_mlxs_deepseek(ingot, tmp_path):
    model = random_model("deepseek_v3", 0, rope_interleave=True, tie_word_embeddings=False)
    model.save_pretrained(tmp_path / "source")
    mlx_lm.utils.save_model(tmp_path / "model", mlx_lm.utils.load_model(tmp_path / "source")[0])
    (tmp_path / "source/config.json").rename(tmp_path / "model/config.json")
    assert_same_logits(ingot, tmp_path / "model", model)


def test_mlxs_gemma4_experts(ingot, tmp_path):
    experts = {"num_experts": 4, "top_k_experts": 2, "moe_intermediate_size": 64}
    (model := random_model("gemma4_text", 0, enable_moe_block=True, **experts)).save_pretrained(
        tmp_path / "model"
    )
    tensors = load_file(path := tmp_path / "model/model.safetensors")
    for start in [name.removesuffix("gate_up_proj") for name in tensors if name.endswith("gate_up_proj")]:
        parts = (*tensors.pop(f"{start}gate_up_proj").chunk(2, 1), tensors.pop(f"{start}down_proj"))
        for name, part in zip(("gate", "up", "down"), parts, strict=True):
            tensors[f"{start}switch_glu.{name}_proj.weight"] = part.clone()
    save_file(tensors, path)
    assert_same_logits(ingot, path.parent, model)


@pytest.mark.parametrize("size", ["100KB", "1GB"])
def test_another_models_index(ingot, tmp_path, hub_of, size):  # noqa: F811
    (model := random_model("llama", 0)).save_pretrained(folder := tmp_path / "model", max_shard_size=size)
    stale = {"weight_map": {"a": "model-00001-of-00999.safetensors"}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(stale))
    hub_of(folder)
    for source in (folder, "acme/tiny"):
        assert_same_logits(ingot, source, model)


@torch.no_grad()
def test_olmo3s_attention_factor(ingot, tmp_path, monkeypatch):
    model = random_model("olmo3", 1)
    factor = 1 + 0.1 * math.log(model.config.rope_parameters["full_attention"]["factor"])
    add_to_gguf(monkeypatch, lambda writer: writer.add_rope_scaling_attn_factors(factor))
    assert_same_logits(ingot, test_gguf_families.write(model, "olmo2", tmp_path / "model")[0], model)


@torch.no_grad()
def test_deepseek_v2_is_refused_by_its_start(ingot, tmp_path, hub_of, monkeypatch):  # noqa: F811
    add_to_gguf(monkeypatch, lambda writer: writer.add_uint32("deepseek2.expert_gating_func", 1))
    model = random_model("deepseek_v3", 0, rope_interleave=True)
    start = test_gguf_families.write(model, "deepseek2", tmp_path / "source")[0].read_bytes()
    (tmp_path / "model").mkdir()
    (tmp_path / "model/tiny.gguf").write_bytes(start + bytes(size := 64 << 20))
    hub_of(tmp_path / "model")
    assert "gating" in ingot.call("export", "acme/tiny", "-o", tmp_path / "a.ingot", status=2).stderr
    assert sum(file.stat().st_size for file in (tmp_path / "hub").rglob("*")) < size / 2
