"""Quantizes modules as ExecuTorch's users do, and exports language models with a static cache."""

import torch
import transformers
from torchao import quantization as ao
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from torchao.testing.pt2e._xnnpack_quantizer import XNNPACKQuantizer, get_symmetric_quantization_config
from transformers.integrations.executorch import convert_and_export_with_cache

# Each with the format that its matrices keep.
CONFIGS = {
    "int8": (ao.Int8WeightOnlyConfig(), "int8/64"),
    "int8_dynamic": (ao.Int8DynamicActivationInt8WeightConfig(), "int8/64"),
    "int4": (ao.IntxWeightOnlyConfig(torch.int4, ao.PerGroup(32)), "int4/32+f32"),
    "int4_asymmetric": (
        ao.IntxWeightOnlyConfig(torch.int4, ao.PerGroup(32), ao.MappingType.ASYMMETRIC),
        "int4/32+zero+f32",
    ),
    "8da4w": (ao.Int8DynamicActivationIntxWeightConfig(torch.int4, ao.PerGroup(32)), "int4/32+f32"),
}


def with_torchao(module, name):
    ao.quantize_(module, CONFIGS[name][0])
    return module


def with_pt2e(module, x, **settings):
    quantizer = XNNPACKQuantizer().set_global(get_symmetric_quantization_config(**settings))
    observed = prepare_pt2e(torch.export.export(module, (x,)).module(), quantizer)
    observed(x)
    return convert_pt2e(observed)


def with_static_cache(model, length, dynamic=False):
    model.generation_config = transformers.GenerationConfig(
        use_cache=True, cache_implementation="static", cache_config={"batch_size": 1, "max_cache_len": length}
    )
    if not dynamic:
        return convert_and_export_with_cache(model)
    tokens = torch.export.Dim("tokens", max=length - 1)
    shapes = {"input_ids": {1: tokens}, "cache_position": {0: tokens}}
    return convert_and_export_with_cache(
        model, torch.tensor([[1, 2, 3]]), torch.arange(3), shapes, strict=False
    )


def error_of(found, wanted):
    return float((found - wanted).norm() / wanted.norm())
