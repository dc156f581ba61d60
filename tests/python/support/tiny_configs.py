"""The configurations of the tiny checkpoints that make_tiny.py writes."""

import transformers as tf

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


MIMO = {
    "num_hidden_layers": 3,
    "num_key_value_heads": 1,
    "head_dim": 48,
    "v_head_dim": 32,
    "sliding_window": 16,
    "moe_intermediate_size": 32,
    "n_routed_experts": 16,
    "num_experts_per_tok": 3,
    "n_group": 4,
    "topk_group": 2,
    "routed_scaling_factor": 2.5,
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


def text_families():
    """name -> (model class, config)"""
    llama, mistral = (tf.LlamaForCausalLM, tf.LlamaConfig), (tf.MistralForCausalLM, tf.MistralConfig)
    qwen2, qwen3 = (tf.Qwen2ForCausalLM, tf.Qwen2Config), (tf.Qwen3ForCausalLM, tf.Qwen3Config)
    mixtral, moe = (tf.MixtralForCausalLM, tf.MixtralConfig), (tf.Qwen3MoeForCausalLM, tf.Qwen3MoeConfig)
    experts = {"num_experts": 6, "num_experts_per_tok": 3, "moe_intermediate_size": 40}
    # The caps are low enough to bite.
    caps = {"attn_logit_softcapping": 3.0, "final_logit_softcapping": 2.0, "query_pre_attn_scalar": 12}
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
        "qwen3_moe": (moe, rope(1e6) | experts | {"norm_topk_prob": False}),
        "mixtral": (mixtral, {"num_local_experts": 4}),
        "gemma2": ((tf.Gemma2ForCausalLM, tf.Gemma2Config), caps | {"head_dim": 32, "sliding_window": 16}),
        "mimo": ((tf.MiMoV2FlashForCausalLM, tf.MiMoV2FlashConfig), MIMO),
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


def speech_families():
    """name -> (model class, config)"""
    return {
        "whisper_small": (tf.WhisperForConditionalGeneration, whisper(80, 51865, 2)),
        "whisper_turbo": (tf.WhisperForConditionalGeneration, whisper(128, 51866, 1)),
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
        ),
    }
