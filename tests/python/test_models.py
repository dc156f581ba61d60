"""Tiny checkpoints of every family against transformers, on every device."""

import pytest
import torch
import transformers
from safetensors.torch import load_file

import make_tiny
from ingot_reader import read_matrices
from program import joined, tolerance


def relative_error(found, expected):
    return float((found - expected).norm() / expected.norm())


@pytest.mark.parametrize("family", make_tiny.text_families())
def test_logits_and_greedy_tokens_match_transformers(ingot, tiny, family, device):
    golden = load_file(tiny(family) / "golden.safetensors")
    ids = golden["input_ids"][0]
    logits, tokens = ingot.run(ingot.export(tiny(family)), ids, device, new_tokens=12)
    torch.testing.assert_close(logits, golden["logits"][0], atol=tolerance(device), rtol=0)
    assert tokens == golden["greedy"][0, len(ids) :].tolist()


@pytest.mark.parametrize("family", ["llama32", "mistral"])
@pytest.mark.parametrize("length", [1, 2, 3, 32, 33, 482, 600])
def test_prompts_of_any_length(ingot, tiny, family, length, device):
    reference = transformers.AutoModelForCausalLM.from_pretrained(tiny(family), attn_implementation="eager")
    ids = torch.randint(3, 256, (1, length), generator=torch.Generator().manual_seed(length))
    with torch.no_grad():
        expected = reference(ids).logits[0]
        greedy = make_tiny.greedy(lambda x: reference(x).logits, ids, 3)[0, length:].tolist()
    model = ingot.export(tiny(family))
    torch.testing.assert_close(ingot.logits(model, ids[0], device), expected, atol=tolerance(device), rtol=0)
    # Without --logits only the last row goes through the end of the model.
    report = ingot.json("run", model, "--tokens", joined(ids[0]), "-n", 3, "--ignore-eos", "--device", device)
    assert report["tokens"] == greedy


# Flags, and the relative error allowed between a device and the reference on one file. Keys and values are
# rounded to 11 bits, and kernels may round activations to 8 unless the weights are f16.
FORMATS = {
    "f16": ("--quant f16", 0.005),
    "bf16": ("--quant bf16", 0.02),
    "int8": ("--quant int8", 0.04),
    "int8/128": ("--quant int8 --group-size 128 --target gpu", 0.04),
    "int4": ("--quant int4", 0.04),
    "int4/64": ("--quant int4 --group-size 64 --target gpu", 0.04),
}


def rounded_plainly(matrix, format_name):
    if "/" not in format_name:
        return matrix.to({"f16": torch.float16, "bf16": torch.bfloat16}[format_name]).float()
    bits, group = map(int, format_name.removeprefix("int").split("/"))
    parts = matrix.split(group, dim=1)
    steps = [part.abs().amax(1, keepdim=True) / (2 ** (bits - 1) - 1) for part in parts]
    return torch.cat([(part / step).round() * step for part, step in zip(parts, steps, strict=True)], 1)


@pytest.mark.parametrize("family", ["llama_odd", "qwen3"])
@pytest.mark.parametrize("format_name", FORMATS)
@torch.no_grad()
def test_a_rounded_model_is_transformers_on_the_stored_numbers(ingot, tiny, family, format_name):
    reference = transformers.AutoModelForCausalLM.from_pretrained(tiny(family))
    model = ingot.export(tiny(family), *FORMATS[format_name][0].split())
    stored = read_matrices(model, ingot.json("inspect", model)["weights"], reference.state_dict())
    for name, parameter in reference.named_parameters():
        if parameter.ndim == 2:
            kind, numbers = stored[name]
            plain_error = relative_error(rounded_plainly(parameter, kind), parameter)
            assert 0 < relative_error(numbers, parameter) <= plain_error
            parameter.data = numbers
    ids = torch.arange(3, 83)
    assert relative_error(ingot.logits(model, ids), reference(ids[None]).logits[0]) < 0.005


@pytest.mark.parametrize("family", ["llama_odd", "qwen3"])
@pytest.mark.parametrize("format_name", FORMATS)
def test_every_format_runs_on_every_device(ingot, tiny, family, format_name, device):
    flags, allowed = FORMATS[format_name]
    ids = load_file(tiny(family) / "golden.safetensors")["input_ids"][0]
    model = ingot.export(tiny(family), *flags.split())
    reference = ingot.logits(model, ids)
    for length in (1, len(ids)):  # the kernels of decode, then those of prefill
        assert relative_error(ingot.logits(model, ids[:length], device), reference[:length]) < allowed


def test_a_layer_takes_five_steps(ingot, tiny):
    report = ingot.json("bench", tiny("qwen3"), "--prefill", 0, "--decode", 1, "--profile", "--device", "cpu")
    layers, others = 2, ["embed", "rotary", "output head", "sample"]
    assert sum(row["calls"] for row in report["decode_profile"]) == 5 * layers + len(others)
