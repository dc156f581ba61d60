"""Rewrites a checkpoint from transformers' layout into Mistral's own."""

import json
import re

from safetensors.torch import load_file, save_file

DECODER = [
    (r"^(language_model\.)?lm_head", "output"),
    (r"^(language_model\.)?model\.", ""),
    ("embed_tokens", "tok_embeddings"),
    ("input_layernorm", "attention_norm"),
    ("post_attention_layernorm", "ffn_norm"),
    (r"ada_rms_norm\.linear1", "ada_rms_norm_t_cond.0"),
    (r"ada_rms_norm\.linear2", "ada_rms_norm_t_cond.2"),
]
ENCODER = [
    (r"audio_tower\.embedder\.conv(\d)", lambda m: f"whisper_encoder.conv_layers.{int(m[1]) - 1}.conv"),
    (r"audio_tower\.conv(\d)", lambda m: f"whisper_encoder.conv_layers.{int(m[1]) - 1}"),
    (r"audio_tower\.(layer_)?norm", "whisper_encoder.transformer.norm"),
    ("audio_tower", "whisper_encoder.transformer"),
    ("self_attn_layer_norm", "attention_norm"),
    ("final_layer_norm", "ffn_norm"),
    (r"multi_modal_projector\.linear_(\d)", lambda m: f"audio_language_projection.{2 * int(m[1]) - 2}"),
]
BLOCKS = [
    (r"self_attn\.(.)(ut)?_proj", r"attention.w\1"),
    (r"mlp\.gate_proj|fc1", "feed_forward.w1"),
    (r"mlp\.down_proj|fc2", "feed_forward.w2"),
    (r"mlp\.up_proj", "feed_forward.w3"),
]


def native_name(name):
    for pattern, replacement in DECODER + ENCODER + BLOCKS:
        name = re.sub(pattern, replacement, name)
    return name


def stack_params(config):
    params = {
        "dim": config["hidden_size"],
        "n_layers": config["num_hidden_layers"],
        "hidden_dim": config["intermediate_size"],
        "n_heads": config["num_attention_heads"],
        "head_dim": config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"],
        "norm_eps": config.get("rms_norm_eps", 1e-5),
        "sliding_window": config.get("sliding_window"),
    }
    if "rope_parameters" in config:
        params["rope_theta"] = config["rope_parameters"]["rope_theta"]
    return params


def convert(source, target):
    config = json.loads((source / "config.json").read_text())
    realtime = config["model_type"] == "voxtral_realtime"
    text = config.get("text_config", config)
    params = stack_params(text)
    params |= {"n_kv_heads": text["num_key_value_heads"], "vocab_size": text["vocab_size"]}
    encoder = {}
    if "audio_config" in config:
        encoder = stack_params(config["audio_config"]) | {"causal": realtime}
        params["multimodal"] = {"whisper_model_args": {"encoder_args": encoder}}

    tensors = {}
    for published, stored in load_file(source / "model.safetensors").items():
        if "embed_positions" in published:
            continue
        name, weight = published, stored
        in_encoder = name.startswith("audio_tower")
        if re.search("[qk]_proj", name) and (realtime or not in_encoder):
            half = (encoder if in_encoder else params)["head_dim"] // 2
            weight = weight.unflatten(0, (-1, 2, half)).transpose(1, 2).flatten(0, 2)
        name = native_name(name)
        if encoder and name.startswith(("whisper", "audio", "tok_")):
            name = (
                "mm_streams_embeddings.embedding_module." if realtime else "mm_whisper_embeddings."
            ) + name
        tensors[name] = weight.contiguous()
    target.mkdir()
    save_file(tensors, target / "consolidated.safetensors")
    (target / "params.json").write_text(json.dumps(params))
    return target
