"""Checkpoints that other tools have quantized keep their numbers and their size."""

import json

import mlx.core as mx
import mlx_lm.utils
import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from family_configs import random_model, yarn
from ingot_reader import read_matrices
from program import DEVICES, edit_json
from test_trainer_checkpoints import hub_of  # noqa: F401
from writers import gguf_writer, quantizers

IDS = torch.arange(3, 23)
SIZES = {"hidden_size": 256, "intermediate_size": 256, "num_attention_heads": 4, "num_key_value_heads": 2}


@pytest.fixture(autouse=True)
def seeded():
    with torch.no_grad():
        torch.manual_seed(0)
        yield


def small(family="llama", **changes):
    own = {"num_hidden_layers": 1, "tie_word_embeddings": False, "head_dim": 64, "vocab_size": 32}
    return random_model(family, 0, **SIZES | own | changes)


def assert_runs(ingot, folder, expected, devices=("cpu",)):
    """Gives the export in the checkpoint's own formats, and its matrices' descriptions."""
    widened = ingot.export(folder, "--quant", "f32")
    torch.testing.assert_close(ingot.logits(widened, IDS, "cpu"), expected, atol=1e-4, rtol=0)
    path = ingot.folder / "own.ingot"
    assert "requantized" not in ingot.call("export", folder, "-o", path).stderr
    for device in devices:  # which round activations
        errors = (ingot.logits(path, IDS, device) - expected).norm(dim=1) / expected.norm(dim=1)
        assert errors.median() < 0.03
    weights = ingot.json("inspect", path)["weights"]
    files = [*folder.glob("*.safetensors"), *folder.glob("*.bin")]
    matrices = [w for w in weights if w["layout"] != "dense"]
    assert sum(w["bytes"] for w in matrices) < 1.05 * sum(file.stat().st_size for file in files)
    return path, matrices


def assert_exact(ingot, folder, model, wanted, devices=("cpu",)):
    path, matrices = assert_runs(ingot, folder, model(IDS[None]).logits[0], devices)
    assert {w["format"] for w in matrices} - {"f32"} == {wanted}
    weights = model.state_dict()
    for name, (_, numbers) in read_matrices(path, matrices, weights).items():
        assert torch.equal(numbers.sort().values, weights[name].sort().values)  # act-order moves columns


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({}, "int4/128"),
        ({"symmetric": False, "group": 32}, "int4/32+zero"),
        ({"symmetric": False, "act_order": True, "version": "gptq_v2"}, "int4/128+zero"),
        ({"bits": 8, "group": -1}, "int8/256"),
        ({"bits": 3, "symmetric": False, "group": 64}, "int3/64+zero"),
        ({"bits": 2, "act_order": True}, "int2/128"),
    ],
)
def test_gptq(ingot, tmp_path, options, wanted):
    quantizers.write_gptq(model := small(), tmp_path / "model", **options)
    assert_exact(ingot, tmp_path / "model", model, wanted, DEVICES if "version" in options else ["cpu"])


@pytest.mark.parametrize("family", ["qwen3_moe", "qwen2_moe"])
def test_each_expert_keeps_its_own_act_order(ingot, tmp_path, family):
    sizes = {"moe_intermediate_size": 256, "shared_expert_intermediate_size": 256, "mlp_only_layers": []}
    quantizers.write_gptq(
        model := small(family, decoder_sparse_step=1, **sizes), tmp_path / "model", group=64, act_order=True
    )
    expected = model(IDS[None]).logits[0]
    path, matrices = assert_runs(ingot, tmp_path / "model", expected, DEVICES)
    assert {w["format"] for w in matrices} - {"f32"} == {"int4/64"}
    torch.testing.assert_close(ingot.logits(path, IDS, "reference"), expected, atol=0.02, rtol=0)
    widened = ingot.export(tmp_path / "model", "--quant", "f32")
    split = ingot.run(widened, IDS, "cpu,cpu", more=["--split", "tensor"])[0]
    torch.testing.assert_close(split, expected, atol=1e-4, rtol=0)


def test_experts_of_several_formats_keep_their_numbers(ingot, tmp_path):
    model = small("qwen3_moe", decoder_sparse_step=1, moe_intermediate_size=256, mlp_only_layers=[])
    quantizers.write_gptq(model, folder := tmp_path / "model", group=64)
    name = "model.layers.0.mlp.experts.0.down_proj"
    tensors = {n: w for n, w in load_file(folder / "model.safetensors").items() if not n.startswith(name)}
    tensors[f"{name}.weight"] = model.model.layers[0].mlp.experts.down_proj[0].clone()
    save_file(tensors, folder / "model.safetensors")
    assert "requantized" not in ingot.call("export", folder, "-o", path := tmp_path / "own.ingot").stderr
    logits = ingot.logits(path, IDS, "reference")
    torch.testing.assert_close(logits, model(IDS[None]).logits[0], atol=0.02, rtol=0)


def test_gptq_with_its_settings_apart(ingot, tmp_path):
    quantizers.write_gptq(model := small("phi3"), folder := tmp_path / "model")
    settings = json.loads((folder / "config.json").read_text())["quantization_config"]
    del settings["quant_method"]
    edit_json(folder / "config.json", remove=["quantization_config"])
    edit_json(folder / "quantize_config.json", **settings)
    assert_runs(ingot, folder, model(IDS[None]).logits[0])


def test_awq_as_mlx_reads_it(ingot, tmp_path):
    quantizers.write_awq(model := small(), tmp_path / "model", group=64)
    assert_exact(ingot, tmp_path / "model", model, "int4/64+zero")
    theirs = logits_by_mlx(mlx_lm.utils.load_model(tmp_path / "model")[0])  # it rounds each offset to f16
    assert (ingot.logits(tmp_path / "model", IDS) - theirs).norm() < 0.01 * theirs.norm()


GROUPS = {"strategy": "group", "group_size": 128}


@pytest.mark.parametrize(
    ("layout", "weights", "wanted"),
    [
        ("pack-quantized", GROUPS | {"num_bits": 4}, "int4/128+bf16"),
        ("pack-quantized", GROUPS | {"num_bits": 4, "symmetric": False}, "int4/128+zero+bf16"),
        ("pack-quantized", {"strategy": "channel"}, "int8/256+bf16"),
        ("int-quantized", {"strategy": "channel"}, "int8/256+bf16"),
        ("float-quantized", {"type": "float", "strategy": "tensor"}, "fp8/256+bf16"),
        (
            "float-quantized",
            {"type": "float", "strategy": "block", "block_structure": [128, 128]},
            "fp8/128+bf16",
        ),
        (
            "mxfp4-pack-quantized",
            GROUPS | {"type": "float", "num_bits": 4, "group_size": 32, "scale_dtype": torch.uint8},
            "int4/32+table+e8m0",
        ),
    ],
)
def test_compressed_tensors(ingot, tmp_path, layout, weights, wanted):
    quantizers.write_compressed(model := small(), tmp_path / "model", layout, **weights)
    assert_exact(ingot, tmp_path / "model", model, wanted)


def test_fp8_as_transformers_reads_it(ingot, tmp_path):
    quantizers.write_fp8(model := small("qwen3_moe", mlp_only_layers=[0]), tmp_path / "model")
    assert_exact(ingot, tmp_path / "model", model, "fp8/128+f32", DEVICES)
    config = transformers.FineGrainedFP8Config(dequantize=True)
    theirs = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "model", quantization_config=config)
    assert_runs(ingot, tmp_path / "model", theirs.float()(IDS[None]).logits[0])


def test_fp8_in_blocks_that_are_not_whole(ingot, tmp_path):
    quantizers.write_fp8(model := small(intermediate_size=320), tmp_path / "model")
    assert_runs(ingot, tmp_path / "model", model(IDS[None]).logits[0])


def logits_by_mlx(model):
    model.set_dtype(mx.float32)
    return torch.tensor(np.array(model(mx.array(IDS[None].numpy())))[0])


def test_gpt_oss_as_it_is_published(ingot, tmp_path):
    model = small("gpt_oss", num_hidden_layers=2, **yarn())
    quantizers.write_mxfp4_experts(model, folder := tmp_path / "model")
    matrices = assert_runs(ingot, folder, model(IDS[None]).logits[0], DEVICES)[1]
    assert {w["format"] for w in matrices} == {"f32", "int4/32+table+e8m0"}

    edit_json(folder / "config.json", rope_theta=3e4, rope_scaling=model.config.rope_parameters)
    theirs = quantizers.save_by_mlx(*mlx_lm.utils.load_model(folder), tmp_path / "mlx")
    assert_runs(ingot, tmp_path / "mlx", logits_by_mlx(theirs))


@pytest.mark.parametrize(
    ("family", "mode", "bits", "group"),
    [
        *(("llama", "affine", bits, group) for bits, group in ((2, 32), (3, 128), (5, 64), (6, 64), (8, 64))),
        ("llama", "mxfp8", 8, 32),
        ("qwen3_moe", "affine", 4, 64),
        ("mixtral", "affine", 4, 64),
        ("llama", "mxfp4", 4, 32),
    ],
)
def test_mlx(ingot, tmp_path, family, mode, bits, group):
    own = {"moe_intermediate_size": 64} if family == "qwen3_moe" else {}
    theirs = quantizers.write_mlx(small(family, **own), tmp_path / "model", mode, bits, group)
    assert_runs(ingot, tmp_path / "model", logits_by_mlx(theirs))


@pytest.mark.parametrize(("quantization", "wanted"), [("q4f16_1", "int4/32"), ("q0f16", "f16")])
def test_mlc(ingot, tmp_path, quantization, wanted):
    quantizers.write_mlc(model := small(), tmp_path / "model", quantization)
    assert_exact(ingot, tmp_path / "model", model, wanted)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"quant_method": "bitsandbytes"}, "bitsandbytes"),
        ({"quant_method": "awq", "bits": 4, "version": "gemv"}, "gemv"),
        ({"quant_method": "gptq", "bits": 4, "checkpoint_format": "marlin"}, "marlin"),
        ({"quant_method": "compressed-tensors", "format": "nvfp4-pack-quantized"}, "nvfp4"),
        ({"group_size": 16, "bits": 4, "mode": "nvfp4"}, "nvfp4"),
    ],
)
def test_another_quantization_is_named(ingot, tmp_path, settings, named):
    quantizers.save(small(), tmp_path / "model", {}, settings)
    assert named in ingot.refusal("export", tmp_path / "model", "-o", tmp_path / "a.ingot")


@pytest.mark.parametrize("part", ["qweight", "qzeros", "scales", "g_idx"])
def test_parts_that_do_not_fit_are_refused(ingot, tmp_path, part):
    quantizers.write_gptq(small(), tmp_path / "model")
    tensors = load_file(path := tmp_path / "model/model.safetensors")
    name = f"model.layers.0.mlp.up_proj.{part}"
    save_file(tensors | {name: tensors[name][..., :-1].contiguous()}, path)
    assert "mlp.up_proj" in ingot.refusal("export", tmp_path / "model", "-o", tmp_path / "a.ingot")


def test_mlc_from_the_hub(ingot, tmp_path, hub_of):  # noqa: F811
    quantizers.write_mlc(model := small(), folder := tmp_path / "model", "q4f16_1")
    hub = hub_of(folder)
    logits = ingot.logits(ingot.export("HF://acme/tiny", "--quant", "f32"), IDS)
    torch.testing.assert_close(logits, model(IDS[None]).logits[0], atol=1e-4, rtol=0)
    assert hub.downloads() == sorted(hub.files)


def test_another_mlc_quantization_is_refused_before_its_weights_come(ingot, tmp_path, hub_of):  # noqa: F811
    quantizers.write_mlc(small(), tmp_path / "model", "q3f16_1")
    hub = hub_of(tmp_path / "model")
    assert "q3f16_1" in ingot.call("export", "acme/tiny", "-o", tmp_path / "a.ingot", status=2).stderr
    assert not any(name.endswith(".bin") for name in hub.downloads())


@pytest.mark.parametrize(("kind", "architecture"), [("IQ2_XXS", "llama"), ("Q4_0", "mamba")])
def test_a_gguf_file_is_refused_by_its_start(ingot, tmp_path, hub_of, kind, architecture):  # noqa: F811
    (path := tmp_path / "model/tiny.gguf").parent.mkdir()
    gguf_writer.write_model(path, small(), lambda name: kind, **{"general.architecture": architecture})
    path.write_bytes(path.read_bytes() + bytes(size := 64 << 20))
    hub_of(path.parent)
    told = ingot.call("export", "acme/tiny", "-o", tmp_path / "a.ingot", status=2).stderr
    assert (kind if architecture == "llama" else architecture) in told.splitlines()[-1]
    assert sum(file.stat().st_size for file in (tmp_path / "hub").rglob("*")) < size / 2
