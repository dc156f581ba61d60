"""Write tiny, seeded, random checkpoints of every model family, with reference outputs.

    python make_tiny.py OUT_DIR [NAME ...]      (no NAME: all; --list prints the names)

OUT_DIR/NAME/ holds config.json, model.safetensors (float32, tensor names as published) and
golden.safetensors (inputs, logits, greedy tokens; for speech also waveform, features, encoder
output). Goldens are computed from the files after reloading them. `llama32` also gets original/
with consolidated.00.pth and params.json. No tokenizers are written.

Needs transformers >= 5.9 (written against 5.17), torch, safetensors and, for Parakeet, librosa.
"""

import json
import math
import sys
import zlib
from pathlib import Path

import numpy as np
import torch
import transformers as tf
from safetensors.torch import save_file

TEXT = {
    "vocab_size": 256,
    "hidden_size": 64,
    "intermediate_size": 192,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 131072,
    "bos_token_id": 1,
    "eos_token_id": 2,
}


def rope(theta, **more):
    return {"rope_parameters": {"rope_type": "default", "rope_theta": float(theta), **more}}


def llama3_rope(factor):
    return rope(
        5e5,
        rope_type="llama3",
        factor=float(factor),
        low_freq_factor=1.0,
        high_freq_factor=4.0,
        original_max_position_embeddings=8192,
    )


def qwen35_text():
    return dict(
        vocab_size=256,
        hidden_size=128,
        num_hidden_layers=4,
        num_attention_heads=4,
        num_key_value_heads=2,
        head_dim=64,
        linear_num_key_heads=2,
        linear_num_value_heads=4,
        linear_key_head_dim=64,
        linear_value_head_dim=64,
        linear_conv_kernel_dim=4,
        num_experts=8,
        num_experts_per_tok=2,
        moe_intermediate_size=128,
        shared_expert_intermediate_size=128,
        rms_norm_eps=1e-6,
        layer_types=["linear_attention", "full_attention"] * 2,
        **rope(1e4, partial_rotary_factor=0.25, mrope_section=[3, 3, 2], mrope_interleaved=True),
    )


def gemma3_text(**changes):
    by_layer = {
        "sliding_attention": {"rope_type": "default", "rope_theta": 1e4},
        "full_attention": {"rope_type": "linear", "rope_theta": 1e6, "factor": 8.0},
    }
    sizes = {"num_hidden_layers": 3, "head_dim": 32, "query_pre_attn_scalar": 12, "sliding_window": 16}
    return TEXT | sizes | {"sliding_window_pattern": 2, "rope_parameters": by_layer} | changes


def qwen35_families():
    vision = {
        "depth": 1,
        "hidden_size": 32,
        "intermediate_size": 32,
        "num_heads": 2,
        "out_hidden_size": 128,
        "patch_size": 4,
        "num_position_embeddings": 16,
    }
    moe = qwen35_text()
    dense = {key: value for key, value in moe.items() if "expert" not in key and "moe" not in key}
    dense |= {"intermediate_size": 96, "tie_word_embeddings": True}
    # As deep as the other families, to be held to their bounds in int4. Rounding can swap a token's last
    # expert, so it takes enough of them for that one to weigh little.
    short = {"num_hidden_layers": 2, "layer_types": ["linear_attention", "full_attention"]}
    odd = {"shared_expert_intermediate_size": 72, "attention_bias": True, "linear_value_head_dim": 24}
    return {
        "qwen35_moe": (
            tf.Qwen3_5MoeForConditionalGeneration,
            tf.Qwen3_5MoeConfig(text_config=moe, vision_config=vision),
        ),
        "qwen35_moe_text": (tf.Qwen3_5MoeForCausalLM, tf.Qwen3_5MoeTextConfig(**moe)),
        "qwen35_moe_short": (
            tf.Qwen3_5MoeForCausalLM,
            tf.Qwen3_5MoeTextConfig(**moe | short | {"num_experts_per_tok": 7}),
        ),
        "qwen35_moe_odd": (tf.Qwen3_5MoeForCausalLM, tf.Qwen3_5MoeTextConfig(**moe | odd)),
        "qwen35": (
            tf.Qwen3_5ForConditionalGeneration,
            tf.Qwen3_5Config(text_config=dense | short, vision_config=vision, tie_word_embeddings=True),
        ),
        "qwen35_text": (tf.Qwen3_5ForCausalLM, tf.Qwen3_5TextConfig(**dense)),
    }


def whisper(mels, vocab, decoder_layers):
    return tf.WhisperConfig(
        vocab_size=vocab,
        num_mel_bins=mels,
        d_model=32,
        encoder_layers=2,
        decoder_layers=decoder_layers,
        encoder_attention_heads=2,
        decoder_attention_heads=2,
        encoder_ffn_dim=128,
        decoder_ffn_dim=128,
        bos_token_id=50257,
        eos_token_id=50257,
        pad_token_id=50257,
        decoder_start_token_id=50258,
    )


def speechlike(seconds):
    """A gliding tone with a slow envelope, plus a little noise."""
    t = np.arange(int(16000 * seconds)) / 16000
    tone = np.sin(2 * np.pi * (180 * t + 900 * np.sin(1.7 * t))) * (0.55 + 0.45 * np.sin(9 * t))
    return (0.3 * tone + 0.01 * np.random.RandomState(0).randn(t.size)).astype(np.float32)


def parakeet_features(wave):
    batch = tf.ParakeetFeatureExtractor(feature_size=128)(wave, sampling_rate=16000, return_tensors="pt")
    # Drop the masked last frame: with eager attention a masked row turns the whole output into NaN.
    return batch["input_features"][:, : int(batch["attention_mask"].sum())]


def randomise(model, seed):
    """Stock init leaves biases 0, norms 1 and attention flat, which hides most porting errors."""
    seen = set()
    for name, w in sorted(model.state_dict().items()):
        if not w.is_floating_point() or w.data_ptr() in seen:
            continue
        seen.add(w.data_ptr())
        gen = torch.Generator().manual_seed(seed ^ zlib.crc32(name.encode()))
        r = torch.randn(w.shape, generator=gen)
        if name.endswith(("encoder.embed_positions.weight", "audio_tower.embed_positions.weight")):
            half = w.shape[1] // 2
            angle = torch.arange(w.shape[0])[:, None] * 1e4 ** (-torch.arange(half) / (half - 1))
            w.copy_(torch.cat([angle.sin(), angle.cos()], 1))
        elif name.endswith("decoder.embed_positions.weight"):
            w.copy_(2 * r)
        elif name.endswith(("language_model.norm.weight", "decoder.layer_norm.weight", "ln_f.weight")):
            w.copy_(0.5 * r)  # mixed signs keep a tied head from echoing its input
        elif name.endswith("running_var"):
            w.copy_((0.3 * r).exp())
        elif name.endswith("A_log"):
            w.copy_(r - 2)  # slow decay, so that the recurrent state matters
        elif w.ndim == 1 and name.endswith("weight"):
            w.copy_(w + 0.2 * r)  # around the norm's own neutral value, 0 or 1
        elif w.ndim == 1:
            w.copy_(0.1 * r)
        else:
            fan_in = w.shape[-1] if ".experts." in name else w[0].numel()
            if ".c_" in name:  # GPT-2 stores these transposed
                fan_in = len(w)
            # For peaked attention and varied output.
            gain = 3.0 if "q_proj" in name or "embed_tokens" in name else 1.0
            w.copy_(gain * r / math.sqrt(fan_in))
    if model.config.model_type.startswith("gemma3"):
        model.lm_head.weight.div_(3)  # tied and scaled up, it would only echo its input
    if isinstance(model, tf.ParakeetForTDT):
        blank = model.config.blank_token_id
        model.decoder.embedding.weight.mul_(16)[blank] = 0  # the blank row is zero in NeMo
        model.joint.head.weight.sub_(model.joint.head.weight.mean(1, keepdim=True))
        model.joint.head.bias[blank] += 1.5  # a mix of blanks and tokens
        # Centre and widen the encoder's projection, or every frame would decode alike.
        frames = model.get_audio_features(input_features=parakeet_features(speechlike(4.0))).pooler_output[0]
        model.encoder_projector.bias.sub_((frames.mean(0) * 16).round() / 16).mul_(4)
        model.encoder_projector.weight.mul_(4)
    if isinstance(model, tf.VoxtralRealtimeForConditionalGeneration):
        model.lm_head.weight.mul_(4)  # tied: lets the previous token compete with the audio


def greedy(step, ids, count):
    for _ in range(count):
        ids = torch.cat([ids, step(ids)[:, -1:].argmax(-1)], 1)
    return ids


def golden_text(model):
    ids = torch.randint(3, 256, (1, 80), generator=torch.Generator().manual_seed(1))

    def step(x):
        return model(input_ids=x, use_cache=False).logits

    return {"input_ids": ids, "logits": step(ids), "greedy": greedy(step, ids, 12)}


def golden_whisper(model):
    wave = speechlike(2.0)
    front = tf.WhisperFeatureExtractor(feature_size=model.config.num_mel_bins)
    mel = front(wave, sampling_rate=16000, return_tensors="pt").input_features
    shift = model.config.vocab_size - 51865
    ids = torch.tensor([[50258, 50259, 50359 + shift, 50363 + shift]])
    enc = model.model.encoder(mel)

    def step(x):
        return model(encoder_outputs=enc, decoder_input_ids=x, use_cache=False).logits

    return {
        "waveform": wave,
        "features": mel,
        "encoder": enc.last_hidden_state,
        "input_ids": ids,
        "logits": step(ids),
        "greedy": greedy(step, ids, 12),
    }  # greedy: no logit filters


def golden_voxtral(model):
    wave = speechlike(2.0)
    mel = tf.WhisperFeatureExtractor(feature_size=128)(
        wave, sampling_rate=16000, return_tensors="pt"
    ).input_features
    ids = torch.tensor([[1, 3, 25] + [24] * 375 + [4, 34]])
    out = model.generate(input_ids=ids, input_features=mel, max_new_tokens=12, do_sample=False)
    return {
        "waveform": wave,
        "features": mel,
        "input_ids": ids,
        "greedy": out,
        "audio_embeds": model.model.get_audio_features(mel).pooler_output,
        "logits": model(input_ids=ids, input_features=mel).logits,
    }


def golden_realtime(model, delay=6):
    wave = speechlike(2.0)
    padded = np.pad(wave, (32 * 1280, -wave.size % 1280 + (delay + 11) * 1280))
    mel = tf.VoxtralRealtimeFeatureExtractor()(
        padded, sampling_rate=16000, return_tensors="pt"
    ).input_features
    ids = torch.tensor([[1] + [32] * (32 + delay)])
    out = model.generate(
        input_ids=ids,
        input_features=mel,
        num_delay_tokens=delay,
        do_sample=False,
        eos_token_id=None,
        max_length=mel.shape[-1] // 8,
    )
    logits = model(input_ids=out, input_features=mel, num_delay_tokens=delay).logits
    assert torch.equal(logits[0, ids.shape[1] - 1 : -1].argmax(-1), out[0, ids.shape[1] :])
    return {
        "waveform": wave,
        "features": mel,
        "input_ids": ids,
        "greedy": out,
        "logits": logits,
        "audio_embeds": model.get_audio_features(input_features=mel).pooler_output,
    }


def golden_parakeet(model):
    wave, cfg = speechlike(4.0), model.config
    mel = parakeet_features(wave)
    enc = model.get_audio_features(input_features=mel)
    frames = enc.pooler_output[0]
    blank = cfg.blank_token_id

    def predict(token, state):
        y, state = model.decoder.lstm(model.decoder.embedding(torch.tensor([[token]])), state)
        return model.decoder.decoder_projector(y)[0, 0], state

    (pred, state), t, stuck, steps, logits = predict(blank, None), 0, 0, [], []
    while t < len(frames):
        z = model.joint.head(torch.relu(frames[t] + pred))
        token, skip = int(z[: blank + 1].argmax()), cfg.durations[int(z[blank + 1 :].argmax())]
        if token != blank:
            pred, state = predict(token, state)
        stuck = stuck + 1 if skip == 0 else 0
        if skip == 0 and (token == blank or stuck >= cfg.max_symbols_per_step):
            skip, stuck = 1, 0
        steps.append((t, token, skip))
        logits.append(z)
        t += skip
    return {
        "waveform": wave,
        "features": mel,
        "encoder": enc.last_hidden_state,
        "logits": torch.stack(logits),
        "steps": torch.tensor(steps),
        "greedy": torch.tensor([[k for _, k, _ in steps if k != blank]]),
    }


def text_families():
    """name -> (model class, config)"""
    llama, mistral = (tf.LlamaForCausalLM, tf.LlamaConfig), (tf.MistralForCausalLM, tf.MistralConfig)
    qwen2, qwen3 = (tf.Qwen2ForCausalLM, tf.Qwen2Config), (tf.Qwen3ForCausalLM, tf.Qwen3Config)
    tied = {"tie_word_embeddings": True}
    # No size here is a multiple of a block, a panel or a group.
    odd = {"vocab_size": 263, "hidden_size": 72, "intermediate_size": 172, "num_attention_heads": 6}
    windows = {"use_sliding_window": True, "sliding_window": 24, "max_window_layers": 1}
    table = {
        "llama31": (llama, llama3_rope(8) | {"rms_norm_eps": 1e-5}),
        "llama32": (llama, llama3_rope(32) | tied | {"rms_norm_eps": 1e-5}),
        "llama_odd": (llama, rope(1e4) | odd | {"attention_bias": True, "mlp_bias": True}),
        "llama_linear": (llama, rope(1e4, rope_type="linear", factor=4.0)),
        "smollm2": (
            llama,
            rope(1e5)
            | tied
            | {"hidden_size": 96, "num_attention_heads": 3, "num_key_value_heads": 1, "rms_norm_eps": 1e-5},
        ),
        "mistral": (mistral, rope(1e4) | {"rms_norm_eps": 1e-5, "sliding_window": 16}),
        "mistral_v03": (mistral, rope(1e6) | {"rms_norm_eps": 1e-5, "sliding_window": None}),
        "qwen2": (qwen2, rope(1e6) | tied),
        "qwen2_windows": (qwen2, rope(1e6) | windows),
        "qwen2_yarn": (
            qwen2,
            rope(1e6, rope_type="yarn", factor=4.0, original_max_position_embeddings=32768),
        ),
        "qwen3": (qwen3, rope(1e6) | tied | {"head_dim": 32}),
        "qwen3_odd": (qwen3, rope(1e6) | tied | odd | {"head_dim": 20}),
        "r1_distill_qwen": (
            qwen2,
            rope(1e4) | {"hidden_size": 112, "num_attention_heads": 7, "num_key_value_heads": 1},
        ),
    }
    gpt2 = {"vocab_size": 256, "n_embd": 64, "n_layer": 2, "n_head": 4, "n_positions": 128, "eos_token_id": 2}
    unusual = {"scale_attn_by_inverse_layer_idx": True, "n_inner": 172, "activation_function": "gelu"}
    vision = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    return {
        **{name: (model, config(**TEXT | changes)) for name, ((model, config), changes) in table.items()},
        "gpt2": (tf.GPT2LMHeadModel, tf.GPT2Config(**gpt2)),
        "gpt2_odd": (tf.GPT2LMHeadModel, tf.GPT2Config(**gpt2, **unusual, tie_word_embeddings=False)),
        "gemma3_text": (tf.Gemma3ForCausalLM, tf.Gemma3TextConfig(**gemma3_text())),
        "gemma3": (
            tf.Gemma3ForConditionalGeneration,
            tf.Gemma3Config(text_config=gemma3_text(num_key_value_heads=1), vision_config=vision),
        ),
        **qwen35_families(),
    }


def families():
    """name -> (model class, config, golden function)"""
    return {
        **{name: (*family, golden_text) for name, family in text_families().items()},
        "whisper_small": (tf.WhisperForConditionalGeneration, whisper(80, 51865, 2), golden_whisper),
        "whisper_turbo": (tf.WhisperForConditionalGeneration, whisper(128, 51866, 1), golden_whisper),
        "voxtral": (
            tf.VoxtralForConditionalGeneration,
            tf.VoxtralConfig(
                audio_config={
                    "hidden_size": 32,
                    "intermediate_size": 128,
                    "num_hidden_layers": 2,
                    "num_attention_heads": 2,
                },
                text_config=dict(**TEXT, **rope(1e8), head_dim=32),
                audio_token_id=24,
            ),
            golden_voxtral,
        ),
        "voxtral_realtime": (
            tf.VoxtralRealtimeForConditionalGeneration,
            tf.VoxtralRealtimeConfig(
                audio_config=dict(
                    hidden_size=32,
                    intermediate_size=128,
                    num_hidden_layers=2,
                    num_attention_heads=4,
                    head_dim=16,
                    sliding_window=30,
                    **rope(1e6),
                ),
                text_config=dict(**TEXT, **rope(1e6), head_dim=32, sliding_window=48),
            ),
            golden_realtime,
        ),
        "parakeet_tdt": (
            tf.ParakeetForTDT,
            tf.ParakeetTDTConfig(
                encoder_config={
                    "hidden_size": 64,
                    "intermediate_size": 256,
                    "num_hidden_layers": 2,
                    "num_attention_heads": 2,
                    "num_mel_bins": 128,
                    "subsampling_conv_channels": 16,
                    "attention_bias": False,
                    "convolution_bias": False,
                    "scale_input": False,
                },
                vocab_size=33,
                blank_token_id=32,
                decoder_hidden_size=32,
            ),
            golden_parakeet,
        ),
    }


def published_name(name, model_type):
    if model_type in ("voxtral", "voxtral_realtime", "gemma3"):
        if name.startswith("lm_head."):
            return "language_model." + name
        return name.removeprefix("model.").replace("language_model.", "language_model.model.")
    return name


def write(model, folder):
    """save_pretrained is avoided on purpose: it renames and splits some tensors."""
    folder.mkdir(parents=True, exist_ok=True)
    model.config.architectures = [type(model).__name__]
    model.config.save_pretrained(folder)
    tensors, seen = {}, set()
    for name, w in model.state_dict().items():
        if w.data_ptr() not in seen:  # a tied head is not stored
            seen.add(w.data_ptr())
            tensors[published_name(name, model.config.model_type)] = w.clone()
    save_file(tensors, folder / "model.safetensors", metadata={"format": "pt"})


def write_meta_layout(model, folder):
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


@torch.no_grad()
def make(name, folder):
    cls, config, golden = families()[name]
    model = cls(config).eval()
    randomise(model, seed=zlib.crc32(name.encode()))
    write(model, folder)
    model, info = cls.from_pretrained(folder, attn_implementation="eager", output_loading_info=True)
    assert not any(info.values()), info
    result = {k: torch.as_tensor(v).contiguous().clone() for k, v in golden(model.eval()).items()}
    assert result["logits"].isfinite().all()
    save_file(result, folder / "golden.safetensors")
    if name == "llama32":
        write_meta_layout(model, folder / "original")


def main(args):
    names = list(families())
    if args == ["--list"]:
        print("\n".join(names))
    elif not args or args[0].startswith("-") or set(args[1:]) - set(names):
        sys.exit(__doc__)
    else:
        for name in args[1:] or names:
            make(name, Path(args[0]) / name)


tf.logging.set_verbosity_error()
tf.logging.disable_progress_bar()

if __name__ == "__main__":
    main(sys.argv[1:])
