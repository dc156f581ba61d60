"""The settings, formats and limits of text models. test_matrix.py runs every family."""

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import tiny_configs
import tiny_goldens
from ingot_reader import read_matrices
from program import edit_json, joined, tolerance
from stages import relative_error


@pytest.mark.parametrize("family", ["llama32", "mistral"])
@pytest.mark.parametrize("length", [1, 2, 3, 32, 33, 482, 600])
def test_prompts_of_any_length(ingot, tiny, family, length, device):
    reference = transformers.AutoModelForCausalLM.from_pretrained(tiny(family), attn_implementation="eager")
    ids = torch.randint(3, 256, (1, length), generator=torch.Generator().manual_seed(length))
    with torch.no_grad():
        expected = reference(ids).logits[0]
        greedy = tiny_goldens.greedy(lambda x: reference(x).logits, ids, 3)[0, length:].tolist()
    model = ingot.export(tiny(family))
    torch.testing.assert_close(ingot.logits(model, ids[0], device), expected, atol=tolerance(device), rtol=0)
    # Without --logits only the last row goes through the end of the model.
    report = ingot.json("run", model, "--tokens", joined(ids[0]), "-n", 3, "--ignore-eos", "--device", device)
    assert report["tokens"] == greedy


def change_weights(folder, change):
    save_file(change(load_file(folder / "model.safetensors")), folder / "model.safetensors")


@torch.no_grad()
def logits_of(folder, ids):
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager")
    return model(ids[None]).logits[0]


def test_a_window_of_512_in_a_context_of_1024(ingot, copy_of, device):
    folder = copy_of("gemma3_text")
    edit_json(folder / "config.json", sliding_window=512, max_position_embeddings=1024)
    prompt = torch.randint(3, 256, (1000,), generator=torch.Generator().manual_seed(0))
    logits, tokens = ingot.run(folder, prompt, device, new_tokens=24)
    expected = logits_of(folder, torch.cat([prompt, torch.tensor(tokens)]))
    torch.testing.assert_close(logits, expected[:1000], atol=tolerance(device), rtol=0)
    assert len(tokens) == 24 and tokens == expected[999:-1].argmax(1).tolist()


@pytest.mark.parametrize("quant", ["f32", "bf16", "int8"])
def test_activations_beyond_the_range_of_f16(ingot, copy_of, quant, device):
    """The residual stream and the input of down_proj reach millions."""
    folder = copy_of("gemma3_text")
    gains = {
        "post_attention_layernorm": 1e6,
        "pre_feedforward_layernorm": 1e3,
        "post_feedforward_layernorm": 1e6,
    }
    change_weights(folder, lambda old: {n: w * gains.get(n.split(".")[-2], 1) for n, w in old.items()})
    ids = torch.arange(3, 83)
    model = ingot.export(folder, "--quant", quant)
    expected = logits_of(folder, ids) if quant == "f32" else ingot.logits(model, ids)
    allowed = tolerance(device) if quant == "f32" else FORMATS[quant][1]
    for length in (1, len(ids)):
        assert relative_error(ingot.logits(model, ids[:length], device), expected[:length]) < allowed


@pytest.mark.parametrize("sampling", [[], ["--temperature", 1], ["--repetition-penalty", 2]])
def test_logits_that_are_not_numbers_are_an_error(ingot, copy_of, sampling, device):
    folder = copy_of("gemma3_text")
    overflowing = ("up_proj.weight", "gate_proj.weight")
    change_weights(
        folder, lambda old: {n: w * 1e30 if n.endswith(overflowing) else w for n, w in old.items()}
    )
    result = ingot.call("run", folder, "--tokens", "5,6,7", "-n", 4, "--device", device, *sampling, status=1)
    assert result.stdout == "" and "NaN" in result.stderr


def test_gpt2_has_no_context_beyond_its_positions(ingot, tiny):
    model = ingot.export(tiny("gpt2"))
    assert "128" in ingot.refusal("run", model, "--tokens", 1, "--context", 129)
    assert "128" in ingot.refusal("run", model, "--tokens", joined(range(129)))
    report = ingot.json("run", model, "--tokens", joined(range(120)), "--ignore-eos", "--device", "cpu")
    assert (len(report["tokens"]), report["finish_reason"]) == (8, "length")


def test_gemma_under_its_older_settings_and_newer_names(ingot, tiny, copy_of):
    folder, golden = copy_of("gemma3"), load_file(tiny("gemma3") / "golden.safetensors")
    text = tiny_configs.gemma3_text(
        num_key_value_heads=1, rope_scaling={"rope_type": "linear", "factor": 8.0}
    )
    del text["rope_parameters"], text["max_position_embeddings"]
    edit_json(folder / "config.json", text_config=text)
    newer = ("language_model.model.", "model.language_model.")
    change_weights(folder, lambda old: {name.replace(*newer): w for name, w in old.items()})
    assert "does not use" not in ingot.call("inspect", folder).stderr
    logits = ingot.logits(folder, golden["input_ids"][0])
    torch.testing.assert_close(logits, golden["logits"][0], atol=tolerance("reference"), rtol=0)


def test_mistral_follows_its_layer_types(ingot, copy_of):
    folder, ids = copy_of("mistral"), torch.arange(3, 83)
    edit_json(folder / "config.json", layer_types=["full_attention", "sliding_attention"])
    expected = logits_of(folder, ids)
    torch.testing.assert_close(ingot.logits(folder, ids), expected, atol=tolerance("reference"), rtol=0)


@pytest.mark.parametrize(
    ("family", "key", "value"),
    [
        ("llama31", "attn_logit_softcapping", 50.0),
        ("llama31", "final_logit_softcapping", 30.0),
        ("llama31", "attention_multiplier", 0.1),
        ("llama31", "embedding_multiplier", 12),
        ("llama31", "rope_interleaved", True),
        ("llama31", "use_qk_norm", True),
        ("llama31", "sliding_window", 64),
        ("llama31", "layer_types", ["sliding_attention"] * 2),
        ("llama31", "quantization", {"bits": 4}),
        ("llama_odd", "attention_bias", False),
        ("llama_odd", "mlp_bias", False),
        ("mistral", "layer_types", ["full_attention", "chunked_attention"]),
        ("mistral", "rope_parameters", {"llama_4_scaling_beta": 0.1}),
        ("qwen2", "layer_types", ["sliding_attention"] * 2),
        ("qwen2", "rope_parameters", {"partial_rotary_factor": 0.5}),
        ("qwen3", "layer_types", ["linear_attention", "full_attention"]),
        ("qwen3", "is_causal", False),
        ("qwen3", "num_experts", 8),
        ("gpt2", "activation_function", "mish"),
        ("gpt2", "add_cross_attention", True),
        ("gpt2", "n_head", 5),
        ("gpt2", "architectures", ["GPT2ForSequenceClassification"]),
        ("gemma3_text", "attn_logit_softcapping", 50.0),
        ("gemma3_text", "final_logit_softcapping", 30.0),
        ("gemma3_text", "hidden_activation", "relu"),
        ("gemma3_text", "use_bidirectional_attention", True),
        ("gemma3_text", "layer_types", ["full_attention"]),
        ("gemma3_text", "partial_rotary_factor", 0.5),
        ("gemma3_text", "rope_scaling", {"rope_type": "dynamic", "factor": 2}),
        ("gemma3", "text_config", {"quantization_config": {"quant_method": "gptq"}}),
    ],
)
def test_a_setting_that_would_be_computed_wrongly_is_refused(ingot, copy_of, family, key, value):
    folder = copy_of(family)
    edit_json(folder / "config.json", **{key: value})
    message = ingot.refusal("export", folder, "-o", ingot.folder / "model.ingot")
    assert "config.json" in message and key in message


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
