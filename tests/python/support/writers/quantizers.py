"""Quantized checkpoints. Each writer also gives the model the numbers that the files stand for."""

import json
import re
import zlib

import mlx.core as mx
import mlx_lm.utils
import numpy as np
import torch
from compressed_tensors import quantization as ct
from compressed_tensors.compressors import ModelCompressor
from compressed_tensors.quantization.utils import calculate_qparams
from safetensors.torch import load_file, save_file
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

from program import edit_json

AWQ_ORDER = [0, 2, 4, 6, 1, 3, 5, 7]


def linears(model):
    modules = model.model.named_modules(prefix="model")
    return {name: module for name, module in modules if type(module) is torch.nn.Linear}


def expert_linears(model):
    """Stacked experts as quantizers see them: a module for each matrix, which shares the model's memory."""
    found = {}
    for name, stack in model.model.named_modules(prefix="model"):
        for index in range(len(stack.down_proj) if name.endswith(".experts") else 0):
            matrices = (*stack.gate_up_proj.data[index].chunk(2), stack.down_proj.data[index])
            for part, matrix in zip(("gate", "up", "down"), matrices, strict=True):
                found[f"{name}.{index}.{part}_proj"] = module = torch.nn.Linear(*matrix.T.shape, bias=False)
                module.weight.data = matrix
    return found


def words(codes, bits):
    """Each row as a stream of int32, the lowest bits first."""
    fields = np.unpackbits(codes.numpy().astype(np.uint8)[..., None], axis=-1, count=bits, bitorder="little")
    packed = np.packbits(fields.reshape(*codes.shape[:-1], -1), axis=-1, bitorder="little")
    return torch.from_numpy(np.ascontiguousarray(packed).view(np.int32))


def save(model, folder, replaced, settings):
    """`replaced` has the parts of each quantized module."""
    model.config.save_pretrained(folder)
    edit_json(folder / "config.json", quantization_config=settings)
    tensors = {n: w for n, w in model.named_parameters() if n.removesuffix(".weight") not in replaced}
    tensors = {
        n: w
        for n, w in tensors.items()
        if ".0.".join(n.rsplit(".", 1)).replace("gate_up", "up") not in replaced
    }
    tensors |= {f"{name}.{part}": w for name, parts in replaced.items() for part, w in parts.items()}
    save_file({name: w.contiguous() for name, w in tensors.items()}, folder / "model.safetensors")


def draw(module, bits, groups, symmetric=False):
    """Random codes, and the scales and zero points of the columns' `groups`."""
    rows, count = module.out_features, int(groups.max()) + 1
    codes = torch.randint(2**bits, module.weight.shape)
    zeros = (
        torch.randint(1, 2**bits, (rows, count)) if not symmetric else torch.full((rows, count), 2**bits // 2)
    )
    scales = ((1 + torch.rand(rows, count)) * module.weight.std() * 1.5 / 2**bits).half()
    module.weight.data.copy_((codes - zeros[:, groups]) * scales[:, groups].float())
    return codes, scales, zeros


def write_gptq(model, folder, bits=4, group=128, symmetric=True, act_order=False, version="gptq"):
    replaced = {}
    for name, module in (linears(model) | expert_linears(model)).items():
        if name.endswith("shared_expert_gate"):
            continue
        width = module.in_features
        # Modules with one input share an order, since it comes from that input.
        reader = re.sub(r"([qkv]|gate|up)_proj$", "", name)
        order = torch.randperm(width, generator=torch.Generator().manual_seed(zlib.crc32(reader.encode())))
        groups = (order if act_order else torch.arange(width)) // (group if group > 0 else width)
        codes, scales, zeros = draw(module, bits, groups, symmetric)
        replaced[name] = {
            "qweight": words(codes, bits).T,
            "qzeros": words(zeros.T - int(version == "gptq"), bits),
            "scales": scales.T,
            "g_idx": groups.int(),
            "bias": torch.zeros(module.out_features) if module.bias is None else module.bias,
        }
    settings = {"bits": bits, "group_size": group, "sym": symmetric, "desc_act": act_order}
    save(model, folder, replaced, settings | {"quant_method": "gptq", "checkpoint_format": version})


def write_awq(model, folder, group=128):
    replaced = {}
    for name, module in linears(model).items():
        codes, scales, zeros = draw(module, 4, torch.arange(module.in_features) // group)
        order = torch.arange(module.out_features).view(-1, 8)[:, AWQ_ORDER].flatten()
        replaced[name] = {
            "qweight": words(codes[order].T, 4),
            "qzeros": words(zeros[order].T, 4),
            "scales": scales.T,
        }
    settings = {"quant_method": "awq", "bits": 4, "group_size": group, "zero_point": True, "version": "gemm"}
    save(model, folder, replaced, settings)


def write_compressed(model, folder, layout, **weights):
    """By the compressed-tensors package, which also unpacks it again."""
    scheme = ct.QuantizationScheme(targets=["Linear"], weights=ct.QuantizationArgs(**weights))
    ct.apply_quantization_config(
        model, ct.QuantizationConfig(config_groups={"all": scheme}, ignore=["lm_head"])
    )
    for module in linears(model).values():
        down, across = (*module.weight_scale.shape, 1)[:2]
        tiles = module.weight.view(down, -1, across, module.in_features // across)
        scale, zero = calculate_qparams(tiles.amin((1, 3)), tiles.amax((1, 3)), scheme.weights)
        module.weight_scale.data = scale.bfloat16().float().view_as(module.weight_scale)
        if hasattr(module, "weight_zero_point"):
            module.weight_zero_point.data = zero.view_as(module.weight_zero_point)
    compressor = ModelCompressor.from_pretrained_model(model, quantization_format=layout)
    compressor.compress_model(model)
    tensors = {name: w.contiguous() for name, w in model.state_dict().items()}
    narrow = {n: w.bfloat16() for n, w in tensors.items() if n.endswith("_scale") and w.is_floating_point()}
    model.config.save_pretrained(folder)
    save_file(tensors | narrow, folder / "model.safetensors")
    compressor.update_config(folder)
    compressor.decompress_model(model)
    model.float().apply(ct.disable_quantization)


def write_fp8(model, folder):
    """As DeepSeek and Qwen publish it."""
    replaced = {}
    for name, module in linears(model).items():
        rows, columns = module.weight.shape
        scales = (1 + torch.rand(-(-rows // 128), -(-columns // 128))) * module.weight.abs().max() / 448
        spread = scales.repeat_interleave(128, 0).repeat_interleave(128, 1)[:rows, :columns]
        codes = (module.weight / spread).to(torch.float8_e4m3fn)
        module.weight.data = codes.float() * spread
        replaced[name] = {"weight": codes, "weight_scale_inv": scales}
    settings = {"quant_method": "fp8", "fmt": "e4m3", "activation_scheme": "dynamic"}
    save(model, folder, replaced, settings | {"weight_block_size": [128, 128]})


def write_mxfp4_experts(model, folder):
    """As gpt-oss is published."""
    replaced = {}
    for name, w in model.named_parameters():
        if name.endswith("_proj"):
            shape = (len(w), w.shape[2], w.shape[1] // 32)
            blocks = replaced[f"{name}_blocks"] = torch.randint(256, (*shape, 16), dtype=torch.uint8)
            scales = replaced[f"{name}_scales"] = torch.randint(119, 122, shape, dtype=torch.uint8)
            w.data = convert_moe_packed_tensors(blocks, scales, dtype=torch.float32)
    save(model, folder, {}, {"quant_method": "mxfp4"})
    kept = {
        name: w for name, w in load_file(folder / "model.safetensors").items() if not name.endswith("_proj")
    }
    save_file(kept | replaced, folder / "model.safetensors")


def save_by_mlx(model, config, folder):
    mlx_lm.utils.save_model(folder, model)
    mlx_lm.utils.save_config(config, folder / "config.json")
    return model


def write_mlx(model, folder, mode, bits, group):
    """By mlx-lm. It leaves the model as it is, and returns MLX's own."""
    model.save_pretrained(source := folder.with_name(f"{folder.name}-source"))
    config = json.loads((path := source / "config.json").read_text())
    edit_json(
        path, rope_theta=config["rope_parameters"]["rope_theta"], num_experts=config.get("num_local_experts")
    )
    theirs, config = mlx_lm.utils.load_model(source)
    theirs.set_dtype(mx.bfloat16)
    return save_by_mlx(*mlx_lm.utils.quantize_model(theirs, config, group, bits, mode), folder)


def write_mlc(model, folder, quantization, **settings):
    """Joins matrices as MLC's Llama does, and packs them as its GroupQuantize does."""
    tensors = {}
    for name, w in model.named_parameters():
        w.data = w.half().float()
        parts = {"weight" if name.endswith("weight") else "bias": w.half()}
        if quantization == "q4f16_1" and w.ndim == 2:
            groups = w.view(len(w), -1, 32)
            scales = (groups.abs().amax(2, keepdim=True) / 7).half()
            codes = (groups / scales + 7).round().clamp(0, 14)
            w.data = ((codes - 7) * scales.float()).view_as(w)
            parts = {"q_weight": words(codes.view_as(w), 4).view(torch.uint32), "q_scale": scales[..., 0]}
        module = name.rpartition(".")[0]
        if module.endswith(("q_proj", "k_proj", "v_proj")):
            module = module[:-6] + ("c_attn" if model.config.model_type == "qwen2" else "qkv_proj")
        module = module.replace("gate_proj", "up_proj").replace("up_proj", "gate_up_proj")
        for part, values in parts.items():
            tensors.setdefault(f"{module}.{part}", []).append(values.detach().numpy())
    folder.mkdir()
    shards = []
    for index in (0, 1):
        data, records = b"", []
        for name, pieces in list(tensors.items())[index::2]:
            w = np.concatenate(pieces)
            place = {"nbytes": w.nbytes, "byteOffset": len(data), "format": "f32-to-bf16"}
            records.append({"name": name, "shape": w.shape, "dtype": str(w.dtype)} | place)
            data += w.tobytes()
        (folder / (path := f"params_shard_{index}.bin")).write_bytes(data)
        shards.append({"dataPath": path, "format": "raw-shard", "nbytes": len(data), "records": records})
    (folder / "ndarray-cache.json").write_text(json.dumps({"records": shards}))
    config = model.config.to_dict()
    own = {
        key: config[key] for key in config if key.endswith(("_size", "_heads", "_layers", "_eps", "head_dim"))
    }
    own |= {"position_embedding_base": config["rope_parameters"]["rope_theta"], "context_window_size": 256}
    chat = {"model_type": config["model_type"], "quantization": quantization, "model_config": own}
    (folder / "mlc-chat-config.json").write_text(json.dumps(chat | settings))
