"""What a GPU cannot hold or compute as it comes: more than a binding, and numbers beyond its range."""

import re

import pytest
import torch
import transformers

from program import joined
from served import Server

BINDING = 128 << 20


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    """A token's keys and values take 8 KiB, so each of a layer's eight bindings holds 16,384 tokens."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 8, "head_dim": 128}
    config = transformers.LlamaConfig(
        vocab_size=256, num_hidden_layers=1, max_position_embeddings=262144, **sizes
    )
    folder = tmp_path_factory.mktemp("wide_cache")
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    return folder


@pytest.fixture
def least_limits(monkeypatch):
    monkeypatch.setenv("INGOT_VULKAN_LIMITS", "minimum")


@pytest.mark.parametrize("flags", [["--mode", "server"], ["--batch", 256], []], ids=str)
def test_chosen_sizes_fit_eight_bindings(ingot, least_limits, checkpoint, flags):
    model = transformers.AutoModelForCausalLM.from_pretrained(checkpoint)
    wanted = model.generate(torch.tensor([[5, 6, 7]]), min_new_tokens=4, max_new_tokens=4)[0, 3:].tolist()
    with Server(ingot.cache, checkpoint, "--quant", "f32", *flags, device="vulkan") as server:
        assert server.ids([5, 6, 7], 4) == wanted
        tokens = int(re.search(r"(\d+) tokens in all", server.log())[1])
        assert BINDING < tokens * 8192 <= 8 * BINDING


def test_a_cache_larger_than_a_binding_runs(ingot, least_limits, tmp_path):
    """A page takes 4 MiB, and each prompt keeps one, so the last ones lie in the second buffer."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 32, "head_dim": 256}
    config = transformers.LlamaConfig(vocab_size=256, num_hidden_layers=1, initializer_range=0.3, **sizes)
    model = transformers.LlamaForCausalLM(config)
    model.save_pretrained(tmp_path / "wide")
    flags = ["--quant", "f32", "--context", 64, "--total-tokens", 2560, "--batch", 1]
    with Server(ingot.cache, tmp_path / "wide", *flags, device="vulkan") as server:
        for first in [*range(5, 40), 39, 5]:
            prompt = [first, 6, 7]
            wanted = model.generate(torch.tensor([prompt]), eos_token_id=None, max_new_tokens=3)[
                0, 3:
            ].tolist()
            assert server.ids(prompt, 3) == wanted
        assert server.metric("pages_cached") * (4 << 20) > BINDING


@pytest.mark.parametrize("flag", ["--total-tokens", "--context"])
def test_given_sizes_that_do_not_fit_are_refused_before_listening(ingot, least_limits, checkpoint, flag):
    model = ingot.export(checkpoint, "--quant", "f32")
    message = ingot.refusal("serve", model, flag, 140000, "--device", "vulkan", "--port", 0)
    assert "can bind 134.2 MB at most" in message and message.endswith(f"Lower {flag}")


@pytest.mark.parametrize("factor", [2.0**24, 2.0**-24])
def test_weights_beyond_f16_give_transformers_logits(ingot, tiny, tmp_path, factor):
    model = transformers.AutoModelForCausalLM.from_pretrained(tiny("llama31"), dtype=torch.bfloat16)
    for layer in model.requires_grad_(False).model.layers:
        layer.mlp.down_proj.weight *= factor
        layer.mlp.up_proj.weight /= factor
    model.save_pretrained(tmp_path / "scaled")
    ids = list(range(5, 45))
    wanted = model.float()(torch.tensor([ids])).logits[0]
    found = ingot.logits(tmp_path / "scaled", ids, "vulkan")
    assert (found - wanted).norm() < 5e-3 * wanted.norm()


@pytest.mark.parametrize("temperature", [1e-45, 1e-38, 2e-38, 1e-31])
def test_the_lowest_temperatures_give_the_greedy_tokens(ingot, tiny, device, temperature):
    model = transformers.AutoModelForCausalLM.from_pretrained(tiny("llama31"))
    prompt = [5, 6, 7]
    wanted = model.generate(torch.tensor([prompt]), do_sample=False, eos_token_id=None, max_new_tokens=12)[
        0, 3:
    ]
    flags = ["--quant", "f32", "--device", device, "--ignore-eos", "--max-new-tokens", 12, "--top-p", 0.9]
    report = ingot.json(
        "run", tiny("llama31"), "--tokens", joined(prompt), "--temperature", temperature, *flags
    )
    assert report["tokens"] == wanted.tolist()
