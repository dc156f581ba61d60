"""Writes a transformers model as llama.cpp's converter would."""

import struct

import numpy as np

TYPE_IDS = {"F32": 0, "F16": 1, "Q4_0": 2, "Q4_1": 3, "Q8_0": 8, "Q4_K": 12, "Q6_K": 14, "BF16": 30}
NAMES = {
    "model.embed_tokens": "token_embd",
    "model.norm": "output_norm",
    "lm_head": "output",
    "model.layers": "blk",
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "self_attn.o_proj": "attn_output",
    **{f"self_attn.{part}_proj": f"attn_{part}" for part in "qkv"},
    **{f"self_attn.{part}_norm": f"attn_{part}_norm" for part in "qk"},
    **{f"mlp.{part}_proj": f"ffn_{part}" for part in ("gate", "up", "down")},
}


def pack(*fields):
    return np.concatenate([np.ascontiguousarray(field).view(np.uint8) for field in fields], 1).tobytes()


def encode_q6_k(values):
    groups = values.reshape(-1, 16, 16)
    steps = np.abs(groups).max(2, keepdims=True) / 31
    scale = (steps.max(1) / 127).astype(np.float16)
    group_scales = np.ceil(steps / scale[:, None]).clip(1, 127).astype(np.int8)
    steps = scale[:, None].astype(np.float32) * group_scales
    levels = np.round(groups / steps).clip(-32, 31)
    codes = (levels + 32).astype(np.uint8).reshape(-1, 2, 4, 32)
    low = (codes[:, :, :2] & 15) | (codes[:, :, 2:] << 4)
    high = sum((codes[:, :, quarter] >> 4) << (2 * quarter) for quarter in range(4))
    return pack(low.reshape(-1, 128), high.reshape(-1, 64), group_scales[..., 0], scale), levels * steps


def encode(values, kind):
    """The bytes of a float32 array, and the numbers that they stand for."""
    if kind in ("F32", "Q4_K"):  # the second only has to be refused
        return values.tobytes(), values
    if kind == "F16":
        return values.astype(np.float16).tobytes(), values.astype(np.float16).astype(np.float32)
    if kind == "BF16":
        bits = values.view(np.uint32) >> 16
        return bits.astype(np.uint16).tobytes(), (bits << 16).view(np.float32)
    if kind == "Q6_K":
        return encode_q6_k(values)
    blocks = values.reshape(-1, 32)
    if kind == "Q4_1":
        offset = blocks.min(1, keepdims=True).astype(np.float16)
        scale = (np.ptp(blocks, axis=1, keepdims=True) / 15).astype(np.float16)
        levels = np.round((blocks - offset) / scale).clip(0, 15)
        codes = levels.astype(np.uint8)
        return pack(scale, offset, codes[:, :16] | codes[:, 16:] << 4), levels * scale + offset
    top = 127 if kind == "Q8_0" else 8
    scale = (np.abs(blocks).max(1, keepdims=True) / -top).astype(np.float16)
    levels = np.round(blocks / scale).clip(-top, top - 1)
    codes = (levels + 8).clip(0).astype(np.uint8)
    stored = levels.astype(np.int8) if kind == "Q8_0" else codes[:, :16] | codes[:, 16:] << 4
    return pack(scale, stored), levels * scale


def encode_value(value):
    """A type's number, and the value's bytes."""
    if isinstance(value, str):
        return 8, struct.pack("<Q", len(value.encode())) + value.encode()
    if isinstance(value, list):
        items = [encode_value(item) for item in value]
        return 9, struct.pack("<IQ", items[0][0], len(items)) + b"".join(data for _, data in items)
    number, code = {bool: (7, "?"), int: (5, "<i"), float: (6, "<f")}[type(value)]
    return number, struct.pack(code, value)


def write_file(path, metadata, tensors):
    """`tensors` maps names to a shape, a type and bytes."""
    header, data = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(metadata)), b""
    for key, value in metadata.items():
        number, encoded = encode_value(value)
        header += encode_value(key)[1] + struct.pack("<I", number) + encoded
    for name, (shape, kind, contents) in tensors.items():
        header += encode_value(name)[1] + struct.pack(f"<I{len(shape)}Q", len(shape), *reversed(shape))
        header += struct.pack("<IQ", TYPE_IDS[kind], len(data))
        data += contents + bytes(-len(contents) % 32)
    path.write_bytes(header + bytes(-len(header) % 32) + data)


def write_model(path, model, kind_of, **more_metadata):
    """Also rounds the model's weights to those of the file. `kind_of` gives a matrix's type by its name."""
    config, head_size = model.config, model.model.layers[0].self_attn.head_dim
    tensors = {}
    for name, parameter in model.named_parameters():
        for theirs, ours in NAMES.items():
            name = name.replace(theirs, ours)
        weights = parameter.detach().numpy()
        rows = np.arange(len(weights))
        if config.model_type == "llama" and ("attn_q." in name or "attn_k." in name):
            rows = rows.reshape(-1, 2, head_size // 2).swapaxes(1, 2).flatten()
        kind = kind_of(name) if weights.ndim == 2 else "F32"
        contents, rounded = encode(weights[rows], kind)
        weights[rows] = rounded.reshape(weights.shape)
        tensors[name] = (weights.shape, kind, contents)

    theta = config.rope_parameters["rope_theta"]
    if config.rope_parameters["rope_type"] == "llama3":
        divisors = (
            theta ** -(np.arange(0, head_size, 2) / head_size) / model.model.rotary_emb.inv_freq.numpy()
        )
        tensors["rope_freqs.weight"] = (divisors.shape, "F32", divisors.astype(np.float32).tobytes())
    settings = {
        "context_length": config.max_position_embeddings,
        "embedding_length": config.hidden_size,
        "feed_forward_length": config.intermediate_size,
        "block_count": config.num_hidden_layers,
        "attention.head_count": config.num_attention_heads,
        "attention.head_count_kv": config.num_key_value_heads,
        "attention.key_length": head_size,
        "attention.layer_norm_rms_epsilon": config.rms_norm_eps,
        "rope.freq_base": theta,
    }
    metadata = {f"{config.model_type}.{key}": value for key, value in settings.items()}
    write_file(path, {"general.architecture": config.model_type, **metadata, **more_metadata}, tensors)
