"""A server is sized by all of its device's limits before it listens."""

import re

import pytest
import torch
import transformers

from served import Server

BINDING = 128 << 20


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    """A token's keys and values take 8 KiB, so one binding holds 16,384 tokens."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 8, "head_dim": 128}
    config = transformers.LlamaConfig(
        vocab_size=256, num_hidden_layers=1, max_position_embeddings=32768, **sizes
    )
    folder = tmp_path_factory.mktemp("wide_cache")
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    return folder


@pytest.fixture(autouse=True)
def least_limits(monkeypatch):
    monkeypatch.setenv("INGOT_VULKAN_LIMITS", "minimum")


@pytest.mark.parametrize("flags", [["--mode", "server"], ["--batch", 256], []], ids=str)
def test_chosen_sizes_fit_a_binding(ingot, checkpoint, flags):
    model = transformers.AutoModelForCausalLM.from_pretrained(checkpoint)
    wanted = model.generate(torch.tensor([[5, 6, 7]]), min_new_tokens=4, max_new_tokens=4)[0, 3:].tolist()
    with Server(ingot.cache, checkpoint, "--quant", "f32", *flags, device="vulkan") as server:
        assert server.ids([5, 6, 7], 4) == wanted
        tokens = int(re.search(r"(\d+) tokens in all", server.log())[1])
        assert BINDING // 2 < tokens * 8192 <= BINDING


@pytest.mark.parametrize("flag", ["--total-tokens", "--context"])
def test_given_sizes_that_do_not_fit_are_refused_before_listening(ingot, checkpoint, flag):
    flags = ["--quant", "f32", "--device", "vulkan", "--port", 0]
    message = ingot.refusal("serve", checkpoint, flag, 20000, *flags)
    assert "can bind 134 MB at most" in message and message.endswith(f"Lower {flag}")
