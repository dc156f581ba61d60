"""The recipe, calibration, `export --check`, and what export says about memory."""

import pytest
import torch
import transformers

from family_configs import random_model
from ingot_reader import read_matrices

TEXT = "The quick brown fox jumps. Why is the sky blue? Be brief.\n" * 9


def formats_of(ingot, source, *flags):
    weights = ingot.json("inspect", ingot.export(source, *flags))["weights"]
    return {w["name"]: w["format"] for w in weights if w["layout"] != "dense"}


@pytest.mark.parametrize(
    ("flags", "embedding", "head", "others"),
    [
        ("--quant int8", "int8/32", "int8/32", "int8/32"),
        ("--quant int4 --uniform --group-size 64", "int4/64", "int4/64", "int4/64"),
        ("--quant int4 --uniform --offsets --embedding-quant f16", "f16", "int4/32+offset", "int4/32+offset"),
        ("--embedding-quant int8 --embedding-group-size 64", "int8/64", "f32", "f32"),
    ],
)
def test_flags_name_the_formats(ingot, tiny, flags, embedding, head, others):
    formats = formats_of(ingot, tiny("llama31"), *flags.split())
    assert formats.pop("model.embed_tokens.weight") == embedding
    assert formats.pop("lm_head.weight") == head
    assert set(formats.values()) == {others}


@pytest.mark.parametrize(
    ("width", "quant", "wanted"), [(256, "int3", {3, 4, 6}), (320, "int3", {4, 6}), (320, "int4", {5, 6})]
)
def test_int3_and_narrow_models_get_more_bits(ingot, tmp_path, width, quant, wanted):
    sizes = {"hidden_size": width, "num_attention_heads": 2, "num_key_value_heads": 2, "head_dim": 32}
    random_model("llama", 0, intermediate_size=1024, **sizes).save_pretrained(tmp_path / "model")
    formats = formats_of(ingot, tmp_path / "model", "--quant", quant)
    assert set(formats.values()) == {f"int{bits}/32" for bits in wanted}


def test_routers_get_more_bits_and_experts_do_not(ingot, tiny, chat_model):
    flags = ["--quant", "int4", "--tokenizer", chat_model / "tokenizer.json"]
    formats = formats_of(ingot, tiny("qwen35_moe_text"), *flags)
    assert {kind for name, kind in formats.items() if ".experts" in name} == {"int4/32"}
    assert {kind for name, kind in formats.items() if "router" in name} == {"int8/32"}


@pytest.mark.parametrize("flags", ["--quant int4", "--quant int4 --offsets --uniform"])
@torch.no_grad()
def test_calibration_keeps_products_closer(ingot, chat_model, flags):
    """The stored numbers meet each layer's inputs in transformers, on a text that export has not seen."""
    ids = torch.tensor([transformers.AutoTokenizer.from_pretrained(chat_model).encode(TEXT)[:128]])
    exact = transformers.AutoModelForCausalLM.from_pretrained(chat_model)
    # Like a trained model's, its activations get a part that all tokens share.
    embeddings = exact.model.embed_tokens.weight
    embeddings += 2 * embeddings[-1].clone()
    exact.save_pretrained(chat_model)
    inputs = {}
    for name, layer in exact.named_modules():
        if isinstance(layer, torch.nn.Linear):
            layer.register_forward_pre_hook(lambda _, x, name=name: inputs.update({f"{name}.weight": x[0]}))
    exact(ids)

    def error_of(model):
        weights = exact.state_dict()
        stored = read_matrices(model, ingot.json("inspect", model)["weights"], weights)
        return sum(
            (x @ (stored[k][1] - weights[k]).T).norm() / (x @ weights[k].T).norm() for k, x in inputs.items()
        )

    flags = flags.split()
    calibrated = ingot.export(chat_model, *flags)
    assert calibrated.read_bytes() == ingot.export(chat_model, *flags).read_bytes()
    (chat_model / "tokenizer.json").unlink()
    assert error_of(calibrated) < 0.9 * error_of(ingot.export(chat_model, *flags))


@torch.no_grad()
def test_check_gives_pytorchs_figures(ingot, chat_model, tmp_path):
    (tmp_path / "text").write_text(TEXT * 6)
    model = tmp_path / "checked.ingot"
    flags = ["-o", model, "--quant", "int4", "--check-text", tmp_path / "text"]
    check = ingot.json("export", chat_model, *flags)["check"]

    ids = torch.tensor(transformers.AutoTokenizer.from_pretrained(chat_model).encode(TEXT * 6))
    reference = transformers.AutoModelForCausalLM.from_pretrained(chat_model)
    passages = ids.split(min(512, reference.config.max_position_embeddings))
    assert len(passages) > 1
    exact = torch.cat([reference(passage[None]).logits[0] for passage in passages]).log_softmax(1)
    found = torch.cat([ingot.logits(model, passage, "cpu") for passage in passages]).log_softmax(1)
    divergence = torch.nn.functional.kl_div(found, exact, reduction="batchmean", log_target=True)
    agreement = (found.argmax(1) == exact.argmax(1)).float().mean()
    assert (check["input"], check["tokens"]) == ("text", len(ids))
    assert check["kl_divergence"] == pytest.approx(divergence.item(), rel=0.01)
    assert check["top_token_agreement"] == pytest.approx(agreement.item(), abs=0.01)
    assert f"KL divergence {check['kl_divergence']:.5f}" in ingot.call("export", chat_model, *flags).stdout


@pytest.mark.parametrize("family", ["llama_odd", "qwen2", "gpt2", "gemma3_text", "qwen35_moe_text"])
def test_check_finds_no_loss_in_float32(ingot, tiny, tmp_path, family):
    check = ingot.json("export", tiny(family), "-o", tmp_path / "a.ingot", "--check")["check"]
    assert check["input"] == "seeded ids"
    assert check["kl_divergence"] < 1e-6 and check["top_token_agreement"] > 0.99


def test_what_cannot_apply_is_refused_before_writing(ingot, tiny, tmp_path):
    output, text = tmp_path / "a.ingot", tmp_path / "text"
    export = ["export", tiny("llama31"), "-o", output]
    text.write_text("")
    assert "is empty" in ingot.refusal(*export, "--check-text", text)
    text.write_text(TEXT)
    assert "--tokenizer" in ingot.refusal(*export, "--check-text", text)
    assert "no speech encoder" in ingot.refusal(*export, "--encoder-quant", "int8")
    assert "--offsets" in ingot.refusal(*export, "--quant", "int8", "--offsets")
    assert "speech model" in ingot.refusal("export", tiny("whisper_small"), "-o", output, "--check")
    assert not output.exists()


def test_an_encoder_takes_its_own_format(ingot, tiny):
    formats = formats_of(
        ingot, tiny("whisper_small"), "--quant", "int8", "--encoder-quant", "int4", "--uniform"
    )
    assert {kind for name, kind in formats.items() if "encoder.layers" in name} == {"int4/32"}
    assert {kind for name, kind in formats.items() if "decoder" in name and "encoder" not in name} == {
        "int8/32"
    }


def test_export_says_what_running_takes(ingot, tiny, tmp_path):
    model, config = tmp_path / "a.ingot", transformers.AutoConfig.from_pretrained(tiny("qwen3"))
    report = ingot.json("export", tiny("qwen3"), "-o", model, "--quant", "int8")
    memory = report["memory"]
    per_token = 2 * config.num_hidden_layers * config.num_key_value_heads * config.head_dim * 2
    assert report["bytes"] == model.stat().st_size
    assert memory["weights"] == sum(w["bytes"] for w in ingot.json("inspect", model)["weights"])
    assert memory["state_per_1000_tokens"] == 1000 * per_token
    assert report["memory_bytes"] == memory["weights"] + report["context"] * per_token + memory["work_space"]


def test_a_published_model_keeps_its_predictions(ingot, tmp_path):
    """Without calibration, its KL divergence is about twice as large."""
    flags = ["-o", tmp_path / "a.ingot", "--quant", "int4", "--check"]
    check = ingot.json("export", "HuggingFaceTB/SmolLM2-135M-Instruct", *flags)["check"]
    assert check["kl_divergence"] < 0.1
