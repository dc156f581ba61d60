"""Real-size checkpoints with seeded random weights, as other tools quantize them."""

import json
import struct
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from inputs.gguf_names import GGUF_NAMES
from inputs.random_gguf import DEVIATION, Shape, tensor_shapes

GPTQ = {"quant_method": "gptq", "bits": 4, "group_size": 128}
SETTINGS: dict[str, dict[str, Any]] = {
    "GPTQ": GPTQ,
    "act-order": GPTQ,
    "AWQ": GPTQ | {"quant_method": "awq"},
    "compressed-tensors": {"quant_method": "compressed-tensors"},
    "FP8": {"quant_method": "fp8"},
    "MLX": {"bits": 4, "group_size": 64},
}
Tensors = dict[str, tuple[str, npt.NDArray[Any]]]


def bf16(values: npt.NDArray[Any]) -> tuple[str, npt.NDArray[Any]]:
    return "BF16", (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)


def parts_of(kind: str, rows: int, columns: int, rng: np.random.Generator) -> Tensors:
    def words(*shape: int) -> npt.NDArray[np.uint32]:
        return rng.integers(2**32, size=shape, dtype=np.uint32)

    def scales(*shape: int) -> npt.NDArray[np.float64]:
        return rng.choice(np.array([-1, 1]) * DEVIATION / 4.6, shape)

    groups = columns // 128
    if kind == "FP8":
        codes = (words(rows, columns // 4) & 0xBFBFBFBF).view(np.uint8)  # each under 2
        return {"weight": ("F8_E4M3", codes), "weight_scale_inv": bf16(8 * scales(rows // 128, groups))}
    if kind == "MLX":
        own = scales(rows, columns // 64)
        return {"weight": ("U32", words(rows, columns // 8)), "scales": bf16(own), "biases": bf16(-7.5 * own)}
    if kind == "compressed-tensors":
        packed = {
            "weight_packed": ("I32", words(rows, columns // 8)),
            "weight_scale": bf16(scales(rows, groups)),
        }
        return {**packed, "weight_shape": ("I64", np.array([rows, columns], np.int64))}
    zeros = words(groups, rows // 8) if kind == "AWQ" else np.full((groups, rows // 8), 0x77777777, np.uint32)
    order = np.random.default_rng(0).permutation(columns) if kind == "act-order" else np.arange(columns)
    parts: Tensors = {
        "qweight": ("I32", words(columns, rows // 8) if kind == "AWQ" else words(columns // 8, rows)),
        "qzeros": ("I32", zeros),
        "scales": ("F16", scales(groups, rows).astype(np.float16)),
    }
    return parts if kind == "AWQ" else parts | {"g_idx": ("I32", (order // 128).astype(np.int32))}


def write(model: Shape, folder: Path, kind: str) -> None:
    """The embedding is quantized like the rest, so that its floats do not hide the format's speed."""
    rng, names = np.random.default_rng(0), {theirs: ours for ours, theirs in GGUF_NAMES.items()}
    tensors: Tensors = {}
    for name, shape in tensor_shapes(model).items():
        module = ".".join(names.get(part, part) for part in name.split(".")[:-1])
        order = "GPTQ" if kind == "act-order" and "layers" not in module else kind
        parts = (
            {"weight": bf16(np.ones(shape))} if len(shape) == 1 else parts_of(order, shape[1], shape[0], rng)
        )
        tensors |= {f"{module}.{part}": tensor for part, tensor in parts.items()}
    records, offset = {}, 0
    for name, (dtype, values) in tensors.items():
        records[name] = {
            "dtype": dtype,
            "shape": values.shape,
            "data_offsets": [offset, offset + values.nbytes],
        }
        offset += values.nbytes
    header = json.dumps(records).encode()
    with (folder / "model.safetensors").open("wb") as out:
        out.writelines(
            [struct.pack("<Q", len(header)), header, *(values.data for _, values in tensors.values())]
        )
    config = {
        "model_type": model.architecture,
        "hidden_size": model.width,
        "intermediate_size": model.feed_forward,
        "num_hidden_layers": model.layers,
        "num_attention_heads": model.heads,
        "num_key_value_heads": model.kv_heads,
        "head_dim": model.head_size,
        "vocab_size": model.vocabulary,
        "tie_word_embeddings": model.tied,
        "max_position_embeddings": 32768,
        "quantization_config": SETTINGS[kind],
    }
    (folder / "config.json").write_text(json.dumps(config))
