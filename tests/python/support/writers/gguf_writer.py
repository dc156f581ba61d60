"""Writes a transformers model as llama.cpp's converter would."""

import struct

import numpy as np
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType, quants

from inputs.gguf_names import GGUF_NAMES
from inputs.random_gguf import TYPES

# The gguf package cannot write these, so they get random codes. For each: where a block has its scales, and
# those that give weights of about unit variance.
RANDOM_TYPES = {
    name: (own.scales_at, own.scales) for name, own in TYPES.items() if "_K" in name or "IQ" in name
}
RANDOM_TYPES["IQ2_XXS"] = (0, [1 / 100])


def encode(values, kind):
    """The bytes of a float32 array, and the numbers that the gguf package takes them for."""
    number = GGMLQuantizationType[kind]
    if kind in RANDOM_TYPES:
        (at, scales), (weights, size) = RANDOM_TYPES[kind], GGML_QUANT_SIZES[number]
        rng = np.random.default_rng(values.view(np.uint32).flat[0])
        data = rng.integers(256, size=(values.size // weights, size), dtype=np.uint8)
        scales = np.outer(rng.uniform(0.5, 1, len(data)), scales) * values.std()
        data[:, at : at + 2 * scales.shape[1]] = scales.astype(np.float16).view(np.uint8)
    else:
        data = quants.quantize(values, number)
    return data.tobytes(), quants.dequantize(data, number)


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
        header += struct.pack("<IQ", GGMLQuantizationType[kind], len(data))
        data += contents + bytes(-len(contents) % 32)
    path.write_bytes(header + bytes(-len(header) % 32) + data)


def write_model(path, model, kind_of, **more_metadata):
    """Also rounds the model's weights to those of the file. `kind_of` gives a matrix's type by its name."""
    config, head_size = model.config, model.model.layers[0].self_attn.head_dim
    tensors = {}
    for name, parameter in model.named_parameters():
        for theirs, ours in GGUF_NAMES.items():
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
