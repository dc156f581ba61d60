"""--split tensor, with one device named several times, against the same device alone."""

import re

import pytest
import torch
import transformers

from family_configs import FAMILIES, random_model
from program import DEVICES
from served import Server
from stages import relative_error

IDS = torch.randint(3, 256, (40,), generator=torch.Generator().manual_seed(0))
SPLIT = ["--split", "tensor"]


def several(device, ways):
    return ",".join([device] * ways)


def assert_split_is_whole(ingot, model, device, ways):
    expected, expected_tokens = ingot.run(model, IDS, device, 4)
    logits, tokens = ingot.run(model, IDS, several(device, ways), 4, SPLIT)
    torch.testing.assert_close(logits, expected, atol=1e-4, rtol=0)
    assert tokens == expected_tokens


def percent_held(ingot, model, ways):
    report = ingot.call("run", model, "--tokens", 1, "-n", 1, "--device", several("cpu", ways), *SPLIT).stderr
    return int(re.search(r"Each device holds (\d+)% of the weights", report)[1])


def llama(folder, **sizes):
    torch.manual_seed(0)
    usual = {"vocab_size": 256, "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 4}
    transformers.LlamaForCausalLM(transformers.LlamaConfig(**usual | sizes)).save_pretrained(folder)
    return folder


# Two key heads, so with four ways each is held twice.
@pytest.mark.parametrize("ways", [2, 4])
@pytest.mark.parametrize("name", ["qwen2", "mixtral"])
def test_it_gives_the_logits_of_one_device(ingot, tiny, device, name, ways):
    assert_split_is_whole(ingot, ingot.export(tiny(name), "--quant", "f32"), device, ways)


@pytest.mark.parametrize("name", ["qwen35", "qwen35_moe_short", "gpt2", "gemma3_text", "mimo"])
def test_other_kinds_of_layer(ingot, tiny, name):
    model = ingot.export(tiny(name), "--quant", "f32")
    assert_split_is_whole(ingot, model, "cpu", 2)
    assert percent_held(ingot, model, 2) < 80


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family(ingot, tmp_path, family):
    heads = {
        "num_attention_heads": 4,
        "num_key_value_heads": 4 if family in ("deepseek_v3", "gpt_neox") else 2,
    }
    random_model(family, 0, hidden_size=64, **heads).save_pretrained(tmp_path / "model")
    model = ingot.export(tmp_path / "model", "--quant", "f32")
    assert_split_is_whole(ingot, model, "cpu", 2)
    assert percent_held(ingot, model, 2) < 95


@pytest.mark.parametrize("name", ["qwen3", "gemma2", "mixtral"])
def test_it_cuts_what_transformers_plan_does(ingot, tiny, name):
    plan = transformers.AutoConfig.from_pretrained(tiny(name)).base_model_tp_plan
    model, cut, whole = ingot.export(tiny(name), "--quant", "f32"), 0, 0
    for weight in ingot.json("inspect", model)["weights"]:
        first = (weight["parts"] or [weight])[0]["name"]
        module = re.sub(r"\d+", "*", first).removeprefix("model.").removesuffix(".weight")
        # The embeddings stay whole here.
        cut += weight["bytes"] * (
            ".layers." in first and plan.get(module, "").endswith(("colwise", "rowwise"))
        )
        whole += weight["bytes"]
    assert percent_held(ingot, model, 2) == pytest.approx(100 - 50 * cut / whole, abs=2)


# The cuts fall between groups, within groups, and for four ways within blocks of 32.
@pytest.mark.parametrize("ways", [2, 4])
@pytest.mark.parametrize("flags", ["bf16", "int8", "int6", "int4 --offsets --group-size 128", "fp8"])
def test_formats_keep_their_numbers(ingot, tmp_path, flags, ways):
    model = ingot.export(
        llama(tmp_path / "model", hidden_size=256, intermediate_size=320), "--quant", *flags.split()
    )
    expected = ingot.logits(model, IDS)
    for device in ("reference", DEVICES[-1]) if ways == 2 else ("reference",):
        logits, _ = ingot.run(model, IDS, several(device, ways), more=SPLIT)
        # The bounds of test_models.py. Even the reference may round a few keys and values the other way.
        assert relative_error(logits, expected) < (1e-4 if device == "reference" else 0.04)


def test_devices_of_different_kinds_share_a_model(ingot, tiny):
    model = ingot.export(tiny("qwen3"), "--quant", "f32")
    expected, tokens = ingot.run(model, IDS, "reference", 8)
    logits, found = ingot.run(model, IDS, f"{DEVICES[-1]},cpu", 8, SPLIT)
    torch.testing.assert_close(logits, expected, atol=1e-4, rtol=0)
    assert found == tokens


def test_mlcs_shards(ingot, chat_model):
    request = {
        "model": "any",
        "prompt": [5, 6, 7],
        "max_tokens": 12,
        "temperature": 0,
        "presence_penalty": 1,
        "n": 2,
    }
    answers = []
    for device, shards in (("cpu", 1), ("cpu,cpu", 2)):
        flags = ["--name", "any", "--quant", "f32", "--overrides", f"tensor_parallel_shards={shards}"]
        with Server(ingot.cache, chat_model, *flags, device=device) as server:
            answers.append([choice.text for choice in server.client.completions.create(**request).choices])
            assert ("sharing tensors" in server.log()) == (shards == 2)
    assert answers[0] == answers[1] and all(answers[0])


def test_what_cannot_be_split_is_refused(ingot, tiny, tmp_path):
    model = ingot.export(
        llama(
            tmp_path / "model",
            hidden_size=96,
            intermediate_size=64,
            num_attention_heads=6,
            num_key_value_heads=3,
        )
    )
    run = ["run", model, "--tokens", 1, *SPLIT, "--device"]
    assert "2 devices cannot share 6 heads with 3 key heads evenly. Use 3 or 6 devices" in ingot.refusal(
        *run, "cpu,cpu"
    )
    assert "takes two or more devices" in ingot.refusal(*run, "cpu")
    shards = ["--overrides", "tensor_parallel_shards=3", "--device", "cpu,cpu"]
    assert "takes 3 devices" in ingot.refusal("serve", model, *shards)
    speech = ingot.export(tiny("whisper_turbo"))
    assert "Leave --split tensor out" in ingot.refusal("serve", speech, "--device", "cpu,cpu", *SPLIT)
