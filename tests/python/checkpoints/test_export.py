"""The forms that a safetensors checkpoint comes in, sound and unsound, and the file made from it."""

import json
import math
import os
import struct
import subprocess
import threading
import time

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from program import PROGRAM, edit_json

IDS = list(range(3, 43))
LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 4976698672\n"


def change_tensors(folder, change):
    tensors = {name: tensor.clone() for name, tensor in load_file(folder / "model.safetensors").items()}
    change(tensors)
    save_file(tensors, folder / "model.safetensors", metadata={"format": "pt"})


def shard(folder):
    tensors = load_file(folder / "model.safetensors")
    files = {name: f"model-{index % 3}.safetensors" for index, name in enumerate(tensors)}
    for file in set(files.values()):
        save_file({name: tensors[name] for name in tensors if files[name] == file}, folder / file)
    (folder / "model.safetensors").unlink()
    edit_json(folder / "model.safetensors.index.json", weight_map=files)


def assert_matches_transformers(ingot, folder, *flags):
    reference = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    with torch.no_grad():
        expected = reference(torch.tensor([IDS])).logits[0]
    torch.testing.assert_close(ingot.logits(ingot.export(folder, *flags), IDS), expected, atol=1e-4, rtol=0)


def matrix_formats(ingot, model):
    return {w["name"]: w["format"] for w in ingot.json("inspect", model)["weights"] if w["layout"] != "dense"}


def refused_export(ingot, source):
    output = ingot.folder / "out"
    output.mkdir()
    message = ingot.refusal("export", source, "-o", output / "model.ingot", "--quant", "f16")
    assert not list(output.iterdir())
    return message


def test_shards_give_the_same_file(ingot, tiny, copy_of):
    folder = copy_of("qwen2")
    shard(folder)
    (folder / "consolidated.safetensors").write_bytes(b"never read")
    assert ingot.export(folder).read_bytes() == ingot.export(tiny("qwen2")).read_bytes()


@pytest.mark.parametrize(("dtype", "name"), [(torch.float16, "f16"), (torch.bfloat16, "bf16")])
def test_sixteen_bit_checkpoints(ingot, copy_of, dtype, name):
    folder = copy_of("llama_odd")
    change_tensors(folder, lambda tensors: tensors.update({k: v.to(dtype) for k, v in tensors.items()}))
    assert_matches_transformers(ingot, folder, "--quant", "f32")
    assert set(matrix_formats(ingot, ingot.export(folder)).values()) == {name}


def test_parts_of_differing_formats_stay_apart(ingot, copy_of):
    folder = copy_of("llama31")
    narrow = ["model.layers.0.self_attn.k_proj.weight", "model.layers.0.mlp.up_proj.weight"]
    change_tensors(folder, lambda tensors: tensors.update({k: tensors[k].bfloat16() for k in narrow}))
    model = ingot.export(folder)
    assert [name for name, kind in matrix_formats(ingot, model).items() if kind == "bf16"] == narrow
    # The two differ only in the precision of the keys and values.
    whole = ingot.logits(ingot.export(folder, "--quant", "f32"), IDS)
    torch.testing.assert_close(ingot.logits(model, IDS), whole, atol=0.02, rtol=0)


@pytest.mark.parametrize(("family", "head"), [("llama31", "lm_head"), ("llama32", "model.embed_tokens")])
def test_int4_gives_the_head_more_bits(ingot, tiny, family, head):
    formats = matrix_formats(ingot, ingot.export(tiny(family), "--quant", "int4"))
    assert formats.pop(f"{head}.weight") == "int6/32"
    assert formats.pop("model.layers.0.self_attn.q_proj+k_proj+v_proj.weight") == "int6/32"
    assert set(formats.values()) == {"int4/32"}


def test_layouts_hold_the_same_numbers(ingot, tiny):
    models = [ingot.export(tiny("llama_odd"), "--quant", "int4", "--target", t) for t in ("cpu", "vulkan")]
    assert [ingot.json("inspect", model)["weights"][-1]["layout"] for model in models] == ["panels", "rows"]
    assert torch.equal(*(ingot.logits(model, IDS) for model in models))


@pytest.mark.parametrize("family", ["llama32", "qwen2_yarn", "qwen3"])
@pytest.mark.parametrize("type_key", ["rope_type", "type"])
def test_both_spellings_of_the_config(ingot, tiny, copy_of, family, type_key):
    config = copy_of(family) / "config.json"
    scaling = json.loads(config.read_text())["rope_parameters"]
    theta, kind = scaling.pop("rope_theta"), scaling.pop("rope_type")
    scaling = None if kind == "default" else scaling | {type_key: kind}
    edit_json(config, remove=["rope_parameters", "layer_types"], rope_theta=theta, rope_scaling=scaling)
    assert ingot.export(config.parent).read_bytes() == ingot.export(tiny(family)).read_bytes()


def test_qwen_ignores_a_window_that_is_switched_off(ingot, copy_of):
    folder = copy_of("qwen2_windows")
    edit_json(folder / "config.json", remove=["layer_types"], use_sliding_window=False, sliding_window=4)
    assert_matches_transformers(ingot, folder)


@pytest.mark.parametrize("factor", [1, -1])
def test_a_tied_model_that_stores_its_head(ingot, copy_of, factor):
    folder = copy_of("llama32")
    change_tensors(folder, lambda t: t.update({"lm_head.weight": factor * t["model.embed_tokens.weight"]}))
    assert_matches_transformers(ingot, folder)
    assert ("lm_head.weight" in matrix_formats(ingot, ingot.export(folder))) == (factor != 1)


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"model_type": "mamba"}, "'mamba' is not supported"),
        ({"architectures": ["LlamaForSequenceClassification"]}, "LlamaForSequenceClassification"),
        ({"hidden_act": "gelu"}, "hidden_act"),
        ({"rope_scaling": {"rope_type": "longrope"}}, "longrope"),
        ({"rope_scaling": {"rope_type": "llama3"}}, "rope_scaling.factor is missing"),
        ({"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ({"quantization_config": {"quant_method": "hqq"}}, "quantization_config"),
        ({"hidden_size": "wide"}, "hidden_size"),
        ({"num_attention_heads": 0}, "num_attention_heads"),
        ({"num_key_value_heads": 3}, "num_key_value_heads"),
        ({"intermediate_size": 100}, "gate_proj.weight of shape [100, 64], found [192, 64]"),
        ({"num_hidden_layers": 3}, "model.layers.2."),
        ({"tie_word_embeddings": False}, "has no lm_head.weight"),
    ],
)
def test_an_unsupported_config_is_refused_by_name(ingot, copy_of, changes, named):
    folder = copy_of("llama32")
    edit_json(folder / "config.json", **changes)
    message = refused_export(ingot, folder)
    assert named in message and "config.json" in message


def test_a_truncated_shard_is_refused_with_both_sizes(ingot, copy_of):
    folder = copy_of("qwen2")
    shard(folder)
    size = (folder / "model-1.safetensors").stat().st_size
    os.truncate(folder / "model-1.safetensors", size // 2)
    message = refused_export(ingot, folder)
    assert all(str(part) in message for part in ("model-1.safetensors", "truncated", size, size // 2))


@pytest.mark.parametrize(
    ("file", "contents", "named"),
    [
        ("model-1.safetensors", None, "No such file"),
        ("model-1.safetensors", LFS_POINTER, "git lfs pull"),
        ("model-1.safetensors", "", "an empty file"),
        ("model-1.safetensors", "<html>Not found</html>", "expected a safetensors file"),
        ("model.safetensors.index.json", None, "holds no model.safetensors"),
        ("model.safetensors.index.json", '{"weight_map": {"a": "../x.safetensors"}}', "outside its folder"),
        ("model.safetensors.index.json", '{"weight_map": {"a": "/x.safetensors"}}', "outside its folder"),
        ("model.safetensors.index.json", '{"weight_map": {"a": "b/../../x"}}', "outside its folder"),
        ("config.json", None, "No such file"),
        ("config.json", '{"model_type": ', "JSON"),
        ("chat_template.jinja", "", "is empty"),
        ("tokenizer.json", LFS_POINTER, "git lfs pull"),
    ],
)
def test_a_missing_or_unsound_file_is_refused(ingot, copy_of, file, contents, named):
    folder = copy_of("qwen2")
    shard(folder)
    if contents is None:
        (folder / file).unlink()
    else:
        (folder / file).write_text(contents)
    message = refused_export(ingot, folder)
    assert file in message and named in message


@pytest.mark.parametrize(
    ("change", "named"), [(lambda t: t * 1e6, "too large for f16"), (lambda t: t.double(), "stored as F64")]
)
def test_a_weight_that_cannot_be_converted_is_refused(ingot, copy_of, change, named):
    folder, name = copy_of("qwen2"), "model.layers.1.mlp.down_proj.weight"
    change_tensors(folder, lambda tensors: tensors.update({name: change(tensors[name])}))
    message = refused_export(ingot, folder)
    assert name in message and named in message


def test_nan_in_a_config_matters_only_where_it_is_used(ingot, copy_of):
    folder = copy_of("llama31")
    edit_json(folder / "config.json", best_loss=math.nan, note='" NaN')
    assert_matches_transformers(ingot, folder)
    edit_json(folder / "config.json", rms_norm_eps=math.nan)
    assert "rms_norm_eps" in ingot.refusal("export", folder, "-o", ingot.folder / "nan.ingot")


def test_a_checkpoint_that_is_being_saved_is_refused(ingot, copy_of):
    folder, done = copy_of("llama31"), threading.Event()

    def keep_saving():
        with open(folder / "model.safetensors", "r+b", buffering=0) as file:
            while not done.is_set():
                file.seek(-4, os.SEEK_END)
                file.write(bytes(4))
                os.utime(file.fileno(), ns=(time.time_ns(),) * 2)  # a write alone has a coarser clock

    (trainer := threading.Thread(target=keep_saving)).start()
    try:
        for attempt in range(100):  # an export this short may fall between two writes
            output = ingot.folder / f"{attempt}.ingot"
            result = subprocess.run([PROGRAM, "export", folder, "-o", output], capture_output=True, text=True)
            if result.returncode != 0:
                break
    finally:
        done.set()
        trainer.join()
    assert result.returncode == 2 and "model.safetensors: changed while" in result.stderr
    assert not output.exists()


def test_the_source_is_never_overwritten(ingot, copy_of):
    weights = copy_of("qwen2") / "model.safetensors"
    before = weights.read_bytes()
    assert "overwritten" in ingot.refusal("export", weights.parent, "-o", weights)
    assert weights.read_bytes() == before


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        (lambda data: data[:5000], "truncated: expected"),
        (lambda data: data[:12], "truncated"),
        (lambda data: b"", "an empty file"),
        (
            lambda data: data[:8] + struct.pack("<I", 7) + data[12:],
            "version 7, and this Ingot reads versions 1 to 2",
        ),
        (lambda data: data[:200] + bytes([data[200] ^ 1]) + data[201:], "header is damaged"),
        (lambda data: b"\x1c\0\0\0ET12" + bytes(64), ".pte"),
    ],
)
def test_an_unsound_ingot_file_is_refused(ingot, tiny, damage, named):
    model = ingot.export(tiny("qwen2"))
    model.write_bytes(damage(model.read_bytes()))
    message = ingot.refusal("run", model, "--tokens", 1)
    assert str(model) in message and named in message


def test_verify_names_a_damaged_weight(ingot, tiny):
    model = ingot.export(tiny("qwen2"), "--quant", "int4")
    weight = ingot.json("inspect", model, "--verify")["weights"][3]
    data = bytearray(model.read_bytes())
    data[weight["offset"] + weight["bytes"] - 1] ^= 1
    model.write_bytes(data)
    assert weight["name"] in ingot.refusal("inspect", model, "--verify")


def write_sparse_checkpoint(folder, config):
    """Zeros in float32, which take no room on disk. Returns the size of the weights."""
    config.save_pretrained(folder)
    with torch.device("meta"):
        parameters = dict(transformers.LlamaForCausalLM(config).named_parameters())
    header, end = {}, 0
    for name, parameter in parameters.items():
        start, end = end, end + 4 * math.prod(parameter.shape)
        header[name] = {"dtype": "F32", "shape": list(parameter.shape), "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    with (folder / "model.safetensors").open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        file.truncate(file.tell() + end)
    return end


def test_a_large_checkpoint_exports_in_little_memory(ingot, tmp_path):
    limit = 1_500_000_000
    sizes = {"vocab_size": 128256, "hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 1}
    # The embedding alone is larger than the limit.
    config = transformers.LlamaConfig(**sizes, tie_word_embeddings=True)
    assert write_sparse_checkpoint(tmp_path / "large", config) > 2 * limit
    model = tmp_path / "large.ingot"
    # A shell starts it, since a child of this process would count this one's memory as its own.
    script = 'ulimit -d $1; "${@:2}" & while grep VmHWM /proc/$!/status; do sleep 0.1; done; wait $!'
    command = [PROGRAM, "export", tmp_path / "large", "-o", model, "--quant", "int4"]
    result = subprocess.run(
        ["bash", "-c", script, "-", str(limit // 1024), *command], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    resident = max(int(line.split()[1]) for line in result.stdout.splitlines() if line.startswith("VmHWM"))
    assert resident * 1024 < 500_000_000
    weights = ingot.json("inspect", model, "--verify")["weights"]
    assert all(w["offset"] % (65536 if w["bytes"] >= 1_000_000 else 256) == 0 for w in weights)
    model.unlink()


def test_a_matrix_of_several_chunks(ingot, tmp_path):
    sizes = {"vocab_size": 140001, "hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 1}
    torch.manual_seed(0)
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes, num_attention_heads=2))
    model.save_pretrained(tmp_path / "long")
    ids = [5, 140000]
    with torch.no_grad():
        expected = model(torch.tensor([ids])).logits[0]
    found = ingot.logits(ingot.export(tmp_path / "long", "--quant", "int8"), ids)
    torch.testing.assert_close(found, expected, atol=0.01, rtol=0)
