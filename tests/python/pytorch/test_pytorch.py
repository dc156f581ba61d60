"""Modules that were saved by torch.export give what PyTorch gives. tests/archives decomposes them all too."""

import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from cases.torch_cases import CASES
from exported import assert_matches, call, check, ops_of, save
from metal_modules import MODULES
from program import DEVICES, Ingot


@pytest.fixture(scope="module")
def ingot(tmp_path_factory):
    """One cache for all, so that a GPU is checked and its kernels are compiled once."""
    return Ingot(tmp_path_factory.mktemp("pytorch"))


def check_case(ingot, name, decomposed):
    return check(ingot, CASES[name], CASES[name].save(ingot.folder / "model.pt2", decomposed), DEVICES)


@pytest.mark.parametrize("name", [name for name in CASES if name not in ("spelled_out", "decoder")])
def test_ops(ingot, name):
    check_case(ingot, name, decomposed=False)


@pytest.mark.parametrize("decomposed", [False, True])
def test_decoder_with_a_cache(ingot, decomposed):
    model = check_case(ingot, "decoder", decomposed)
    assert ops_of(ingot, model)["attend"] == 1
    matrices = [
        weight["name"] for weight in ingot.json("inspect", model)["weights"] if weight["layout"] != "dense"
    ]
    assert len(matrices) == 2, "the embedding and the head are one matrix"


@pytest.mark.parametrize("decomposed", [False, True])
def test_spelled_out_layers_become_big_ops(ingot, decomposed):
    ops = ops_of(ingot, check_case(ingot, "spelled_out", decomposed))
    assert (ops["norm"], ops["attend"], ops["linear"], ops["gated"], ops["unary"]) == (2, 1, 5, 1, 2)
    assert not ops.keys() & {"transpose", "matmul", "softmax", "reduce", "math"}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", MODULES)
def test_executorch_metal_modules(ingot, name, dtype):
    case = MODULES[name]
    calls = tree_map_only(torch.Tensor, lambda x: x.to(dtype) if x.is_floating_point() else x, case.calls())
    archive = save(case.module().to(dtype), calls, ingot.folder / "model.pt2")
    model = ingot.export(archive, *(["--quant", "int4", "--uniform"] if "int4" in name else []))

    # Ingot rounds only its outputs to bfloat16, and so does the reference.
    module = case.module().to(dtype).float()
    widened = tree_map_only(torch.Tensor, lambda x: x.float() if x.is_floating_point() else x, calls)
    expected = [
        [x.to(dtype) if x.is_floating_point() else x for x in tree_leaves(module(*xs))] for xs in widened
    ]
    # Integer kernels round their inputs to 8 bits.
    tolerance = 2e-2 if "int4" in name else 1e-2 if dtype == torch.bfloat16 else 1e-5
    for device in DEVICES:
        assert_matches(call(ingot, model, calls, device), expected, tolerance)
