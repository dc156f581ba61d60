"""Qwen3.5-35B-A3B's shape. The whole model wants an H200 for transformers, and 90 GB under --basetemp."""

import json
import resource
import time
from concurrent.futures import ThreadPoolExecutor

import torch
import transformers
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from peer import best_seconds
from program import DEVICES
from tiny_configs import rope


def seeded(layers, folder):
    """Written as a shard for each layer, with the experts stacked as they are published."""
    config = transformers.Qwen3_5MoeTextConfig(
        vocab_size=248320,
        hidden_size=2048,
        num_hidden_layers=layers,
        num_attention_heads=16,
        num_key_value_heads=2,
        head_dim=256,
        linear_num_key_heads=16,
        linear_num_value_heads=32,
        num_experts=256,
        num_experts_per_tok=8,
        moe_intermediate_size=512,
        shared_expert_intermediate_size=512,
        architectures=["Qwen3_5MoeForCausalLM"],
        **rope(1e7, partial_rotary_factor=0.25, mrope_section=[11, 11, 10], mrope_interleaved=True),
    )
    torch.manual_seed(0)
    with torch.device("cuda"):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
    config.save_pretrained(folder)
    tensors = model.state_dict()
    shards = {name: f"{name.split('.')[2] if '.layers.' in name else 'rest'}.safetensors" for name in tensors}

    def write(shard):
        save_file({name: tensor for name, tensor in tensors.items() if shards[name] == shard}, folder / shard)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, set(shards.values())))
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    return model


@torch.no_grad()
def test_four_layers_match_transformers(ingot, tmp_path):
    model = seeded(4, tmp_path / "model").float()
    ids = torch.randint(248320, (300,))
    logits, tokens = ingot.run(
        ingot.export(tmp_path / "model", "--quant", "f32"), ids, DEVICES[-1], new_tokens=8
    )
    expected = model(torch.cat([ids, torch.tensor(tokens[:-1])])[None].cuda()).logits[0].cpu()
    errors = (logits - expected[:300]).norm(dim=1) / expected[:300].norm(dim=1)
    print(f"relative error of a row: median {errors.median():.1e}, worst {errors.max():.1e}")
    assert errors.max() < 1e-3
    assert tokens == expected[299:].argmax(1).tolist()


@torch.no_grad()
def test_the_whole_model_exports_in_4_gb_and_runs(ingot, tmp_path):
    model = seeded(40, tmp_path / "model")
    # With a tokenizer the export also calibrates, which takes the most memory.
    tokenizer = Tokenizer(
        models.BPE({byte: i for i, byte in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}, [])
    )
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(), decoders.ByteLevel()
    tokenizer.save(str(tmp_path / "model" / "tokenizer.json"))
    exported, start = tmp_path / "model.ingot", time.perf_counter()
    limit = lambda: resource.setrlimit(resource.RLIMIT_DATA, (4 * 10**9,) * 2)  # noqa: E731
    report = ingot.call("export", tmp_path / "model", "-o", exported, "--quant", "int4", preexec_fn=limit)
    print(f"exported in {time.perf_counter() - start:.0f} s", report.stdout)

    ids = torch.randint(248320, (1, 512), device="cuda")
    expected = model(ids[:, :128]).logits[0].float().cpu()
    found = ingot.logits(exported, ids[0, :128], DEVICES[-1])

    def decode(steps):
        step = model(ids[:, :1], use_cache=True)
        for _ in range(steps - 1):
            step = model(step.logits.argmax(-1), past_key_values=step.past_key_values, use_cache=True)

    prefill = 512 / best_seconds(lambda: model(ids, logits_to_keep=1))
    print(f"transformers: prefill {prefill:.0f}, decode {32 / best_seconds(lambda: decode(32)):.1f} tokens/s")
    print(ingot.call("bench", exported, "--device", DEVICES[-1], "--prefill", 512, "--decode", 128).stdout)

    # Forty random layers magnify any rounding, so the yardstick is transformers on plainly rounded weights.
    for name, weight in model.named_parameters():
        if weight.ndim > 1 and "conv1d" not in name:
            groups = weight.view(-1, 32)
            steps = groups.abs().amax(1, keepdim=True).float().clamp(min=1e-9) / 7
            groups.copy_((groups / steps).round() * steps)
    plain = model(ids[:, :128]).logits[0].float().cpu()
    ours, theirs = (torch.cosine_similarity(logits, expected).mean() for logits in (found, plain))
    print(f"cosine to the logits in bf16: {ours:.3f}; transformers with plain rounding {theirs:.3f}")
    assert ours > theirs
