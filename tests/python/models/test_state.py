"""What a file says of its state and its weights, and the memory that follows from it."""

import re

import pytest
import torch
import transformers

import tiny_configs
from program import tolerance
from served import Server


def test_gemma_3_keeps_only_the_windows_of_five_layers_in_six(ingot, tmp_path):
    layers, context = 6, 131072
    sizes = tiny_configs.gemma3_text(num_hidden_layers=layers, sliding_window_pattern=6, sliding_window=1024)
    transformers.Gemma3ForCausalLM(transformers.Gemma3TextConfig(**sizes)).save_pretrained(tmp_path / "gemma")
    report = ingot.json("export", tmp_path / "gemma", "-o", tmp_path / "gemma.ingot", "--quant", "f16")
    layer_bytes = 2 * sizes["num_key_value_heads"] * sizes["head_dim"] * 2  # for each token
    assert report["memory"]["state_per_1000_tokens"] == 1000 * layer_bytes
    assert report["memory"]["state_per_sequence"] <= 5 * layer_bytes * (1024 + 320)

    with Server(ingot.cache, tmp_path / "gemma.ingot", "--context", context, "--batch", 1) as server:
        megabytes = float(re.search(r"state ([\d.]+) MB", server.log())[1])
    assert context * layer_bytes < megabytes * 1e6 < context * layers * layer_bytes / 4


@pytest.mark.parametrize("name", ["gemma2", "mimo"])
@torch.no_grad()
def test_windows_slide_through_a_small_pool(ingot, tiny, name, device):
    reference = transformers.AutoModelForCausalLM.from_pretrained(tiny(name), attn_implementation="eager")
    prompt = torch.randint(3, 256, (1800,), generator=torch.Generator().manual_seed(0))
    with Server(
        ingot.cache, tiny(name), "--prefill-chunk", 100, "--batch", 1, "--context", 2048, device=device
    ) as server:
        tokens = server.ids(prompt.tolist(), 8)
    expected = reference(torch.cat([prompt, torch.tensor(tokens)])[None]).logits[0]
    assert len(tokens) == 8 and tokens == expected[1799:-1].argmax(1).tolist()


@pytest.mark.parametrize("name", ["mixtral", "qwen3_moe", "mimo"])
@torch.no_grad()
def test_experts_are_read_as_save_pretrained_writes_them(ingot, tiny, tmp_path, name):
    model = transformers.AutoModelForCausalLM.from_pretrained(tiny(name), attn_implementation="eager")
    model.save_pretrained(tmp_path / "saved")
    ids = torch.arange(3, 43)
    expected = model(ids[None]).logits[0]
    torch.testing.assert_close(
        ingot.logits(tmp_path / "saved", ids), expected, atol=tolerance("reference"), rtol=0
    )
