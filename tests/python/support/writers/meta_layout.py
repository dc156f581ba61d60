"""Writes a Llama as Meta publishes it."""

import json

import torch


def write(model, folder):
    """Meta's names and row order. params.json cannot express the RoPE factor (32 here)."""
    cfg, tensors = model.config, {}
    names = {
        "model.": "",
        "embed_tokens": "tok_embeddings",
        "lm_head": "output",
        "input_layernorm": "attention_norm",
        "post_attention_layernorm": "ffn_norm",
        "mlp.gate_proj": "feed_forward.w1",
        "mlp.down_proj": "feed_forward.w2",
        "mlp.up_proj": "feed_forward.w3",
        **{f"self_attn.{c}_proj": f"attention.w{c}" for c in "qkvo"},
    }
    for name, w in model.state_dict().items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            w = w.unflatten(0, (-1, 2, cfg.head_dim // 2)).transpose(1, 2).flatten(0, 2)
        for old, new in names.items():
            name = name.replace(old, new)
        tensors[name] = w.clone()
    folder.mkdir(exist_ok=True)
    torch.save(tensors, folder / "consolidated.00.pth")
    (folder / "params.json").write_text(
        json.dumps(
            {
                "dim": cfg.hidden_size,
                "n_layers": cfg.num_hidden_layers,
                "n_heads": cfg.num_attention_heads,
                "n_kv_heads": cfg.num_key_value_heads,
                "vocab_size": cfg.vocab_size,
                "ffn_dim_multiplier": 1.1,
                "multiple_of": 32,
                "norm_eps": cfg.rms_norm_eps,
                "rope_theta": 5e5,
                "use_scaled_rope": True,
            },
            indent=1,
        )
    )
