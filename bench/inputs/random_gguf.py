"""Write a real-size GGUF with seeded random weights, to time Ingot and llama.cpp on one file.

Usage: python bench/inputs/random_gguf.py {0.6b,1b,3b,8b,mixture,gpt-oss} OUT.gguf

The file has no vocabulary, so it takes ids only. Every matrix is Q4_0 (4.5 bits a weight), the output
head included, except in gpt-oss, which has its published types.
"""

import math
import struct
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Shape(NamedTuple):
    architecture: str
    width: int
    feed_forward: int
    layers: int
    heads: int
    kv_heads: int
    head_size: int
    vocabulary: int
    tied: bool
    experts: int = 0
    chosen: int = 1


SHAPES = {
    "0.6b": Shape("qwen3", 1024, 3072, 28, 16, 8, 128, 151936, tied=True),  # Qwen3
    "1b": Shape("llama", 2048, 8192, 16, 32, 8, 64, 128256, tied=True),  # Llama 3.2
    "3b": Shape("llama", 3072, 8192, 28, 24, 8, 128, 128256, tied=True),  # Llama 3.2
    "8b": Shape("llama", 4096, 14336, 32, 32, 8, 128, 128256, tied=False),  # Llama 3.1
    "mixture": Shape(
        "qwen3moe", 2048, 768, 4, 32, 4, 128, 151936, False, 128, 8
    ),  # of Qwen3-30B-A3B's 48 layers
    "gpt-oss": Shape("gpt-oss", 2880, 2880, 2, 64, 8, 64, 201088, False, 32, 4),  # of the 20b's 24 layers
}


class Type(NamedTuple):
    number: int
    weights: int  # in a block
    size: int  # of a block
    scales_at: int = 0
    scales: tuple[float, ...] = ()  # with which random codes are weights of about unit variance


TYPES = {
    "F32": Type(0, 1, 4),
    "Q4_0": Type(2, 32, 18, 0, (1 / 4.6,)),
    "Q5_0": Type(6, 32, 22, 0, (1 / 9.2,)),
    "Q5_1": Type(7, 32, 24, 0, (1 / 9.2, -15.5 / 9.2)),
    "Q8_0": Type(8, 32, 34, 0, (1 / 74,)),
    "Q2_K": Type(10, 256, 84, 80, (1 / 20, 1.5 / 20)),
    "Q3_K": Type(11, 256, 110, 108, (1 / 43,)),
    "Q4_K": Type(12, 256, 144, 0, (1 / 230, 7.5 / 230)),
    "Q5_K": Type(13, 256, 176, 0, (1 / 470, 15.5 / 470)),
    "Q6_K": Type(14, 256, 210, 208, (1 / 1370,)),
    "IQ4_NL": Type(20, 32, 18, 0, (1 / 68,)),
    "IQ4_XS": Type(23, 256, 136, 0, (1 / 1260,)),
    "MXFP4": Type(39, 32, 17),
}
DEVIATION = 0.0184


def text(value: str) -> bytes:
    return struct.pack("<Q", len(value)) + value.encode()


def entry(key: str, value: str | int | float) -> bytes:
    if isinstance(value, str):
        return text(key) + struct.pack("<I", 8) + text(value)
    if isinstance(value, int):
        return text(key) + struct.pack("<II", 4, value)
    return text(key) + struct.pack("<If", 6, value)


def type_of(model: Shape, name: str, shape: tuple[int, ...], kind: str) -> str:
    if len(shape) == 1 or name.endswith(".bias") or "gate_inp" in name:
        return "F32"
    if model.architecture == "gpt-oss":  # as it is published
        return "MXFP4" if "_exps" in name else "Q8_0"
    if kind != "Q4_K_M":
        return kind
    if "attn_v" in name or "ffn_down" in name:  # llama.cpp's rule
        layer, eighth = int(name.split(".")[1]), model.layers // 8
        return "Q4_K" if eighth <= layer < 7 * model.layers // 8 and (layer - eighth) % 3 != 2 else "Q6_K"
    return "Q6_K" if name == ("token_embd.weight" if model.tied else "output.weight") else "Q4_K"


def data(name: str, shape: tuple[int, ...], kind: str, rng: np.random.Generator) -> bytes:
    own = TYPES[kind]
    count = math.prod(shape) // own.weights
    if kind == "F32":
        return (
            (np.ones(count) if "norm" in name else rng.normal(0, DEVIATION, count))
            .astype(np.float32)
            .tobytes()
        )
    blocks = rng.integers(2**64, size=count * own.size // 8 + 1, dtype=np.uint64).view(np.uint8)
    blocks = blocks[: count * own.size].reshape(count, own.size)
    scales = (np.array([[1], [-1]]) * own.scales * DEVIATION).astype(np.float16).view(np.uint8)
    if kind == "MXFP4":
        scales = np.array([[119], [120]], np.uint8)
    blocks[:, own.scales_at : own.scales_at + scales.shape[1]] = scales[
        rng.integers(2, size=count, dtype=np.uint8)
    ]
    return blocks.tobytes()


def metadata(model: Shape) -> dict[str, str | int | float]:
    settings = {
        "context_length": 131072,
        "embedding_length": model.width,
        "feed_forward_length": model.feed_forward,
        "block_count": model.layers,
        "attention.head_count": model.heads,
        "attention.head_count_kv": model.kv_heads,
        "attention.key_length": model.head_size,
        "attention.value_length": model.head_size,
        "attention.layer_norm_rms_epsilon": 1e-5,
        "rope.freq_base": 500000.0,
        "vocab_size": model.vocabulary,
    }
    if model.experts:
        settings |= {"expert_count": model.experts, "expert_used_count": model.chosen}
        settings["expert_feed_forward_length"] = model.feed_forward
    if model.architecture == "gpt-oss":
        settings["attention.sliding_window"] = 128
    return {
        "general.architecture": model.architecture,
        **{f"{model.architecture}.{key}": value for key, value in settings.items()},
        "tokenizer.ggml.model": "no_vocab",
    }


def tensor_shapes(model: Shape) -> dict[str, tuple[int, ...]]:
    """In GGUF's order, with the contiguous dimension first."""
    width, ffn = model.width, model.feed_forward
    queries, keys = model.heads * model.head_size, model.kv_heads * model.head_size
    tensors: dict[str, tuple[int, ...]] = {"token_embd": (width, model.vocabulary), "output_norm": (width,)}
    if not model.tied:
        tensors["output"] = (width, model.vocabulary)
    layer = {
        "attn_norm": (width,), "attn_q": (width, queries), "attn_k": (width, keys),
        "attn_v": (width, keys), "attn_output": (queries, width), "ffn_norm": (width,),
        "ffn_gate": (width, ffn), "ffn_up": (width, ffn), "ffn_down": (ffn, width),
    }  # fmt: skip
    if model.architecture.startswith("qwen3"):
        layer |= {"attn_q_norm": (model.head_size,), "attn_k_norm": (model.head_size,)}
    if model.experts:
        layer |= {
            f"{name}_exps": (*layer.pop(name), model.experts) for name in ("ffn_gate", "ffn_up", "ffn_down")
        }
        layer["ffn_gate_inp"] = (width, model.experts)
    biases = {}
    if model.architecture == "gpt-oss":
        biases = {f"{name}.bias": shape[1:] for name, shape in layer.items() if len(shape) > 1}
        layer |= {"post_attention_norm": layer.pop("ffn_norm"), "attn_sinks": (model.heads,)}
    tensors = {f"{name}.weight": shape for name, shape in tensors.items()}
    for i in range(model.layers):
        tensors |= {f"blk.{i}.{name}.weight": shape for name, shape in layer.items()}
        tensors |= {f"blk.{i}.{name}": shape for name, shape in biases.items()}
    return tensors


def write(model: Shape, path: Path, kind: str = "Q4_0") -> None:
    meta, tensors = metadata(model), tensor_shapes(model)
    header = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(meta))
    header += b"".join(entry(*item) for item in meta.items())
    offset = 0
    for name, shape in tensors.items():
        own = TYPES[type_of(model, name, shape, kind)]
        header += text(name) + struct.pack(f"<I{len(shape)}Q", len(shape), *shape)
        header += struct.pack("<IQ", own.number, offset)
        offset += -(-math.prod(shape) // own.weights * own.size // 32) * 32
    rng = np.random.default_rng(0)
    partial = path.with_suffix(".partial")
    with partial.open("wb") as out:
        out.write(header + bytes(-len(header) % 32))
        for name, shape in tensors.items():
            size = out.write(data(name, shape, type_of(model, name, shape, kind), rng))
            out.write(bytes(-size % 32))
    partial.replace(path)


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in SHAPES:
        sys.exit(__doc__)
    write(SHAPES[sys.argv[1]], Path(sys.argv[2]))
