"""Whole quantized models: a PT2E ResNet-18 and an 8da4w Llama."""

import functools
import inspect
import textwrap

import pytest
import torch
import transformers
from huggingface_hub import snapshot_download

from exported import call, saved
from inputs.model_zoo import MODELS
from program import DEVICES
from writers.quantized_archives import error_of, with_pt2e, with_static_cache, with_torchao

FAST_DEVICES = [device for device in DEVICES if device != "reference"]


def test_a_pt2e_resnet(ingot):
    plain = MODELS["resnet18"].load()
    x = torch.nn.functional.interpolate(torch.randn(2, 3, 14, 14), size=224, mode="bicubic")
    module = with_pt2e(plain, x, is_per_channel=True)
    model, wanted = ingot.export(saved(ingot, module, x)), module(x)
    assert model.stat().st_size < 14e6
    for device in FAST_DEVICES:
        error = error_of(call(ingot, model, [(x,)], device)[0]["output_0"], wanted)
        print(f"{device}: off by {error:.2g}, and the float model by {error_of(plain(x), wanted):.2g}")
        assert error < 0.03


def smollm_in_8da4w(ingot, **changes):
    """What exports it, a text's ids, and their logits in PyTorch: quantized and not."""
    folder = snapshot_download(
        "HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["*.json", "model.safetensors"]
    )
    module = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, **changes)
    ids = transformers.AutoTokenizer.from_pretrained(folder).encode(inspect.getdoc(textwrap.TextWrapper))[
        :240
    ]
    plain = module.requires_grad_(False)(torch.tensor([ids])).logits[0]
    wanted = with_torchao(module, "8da4w")(torch.tensor([ids])).logits[0]
    torch.export.save(with_static_cache(module, 256, dynamic=True), ingot.folder / "llama.pt2")
    return (
        functools.partial(ingot.export, ingot.folder / "llama.pt2", "--tokenizer", folder),
        ids,
        wanted,
        plain,
    )


def test_one_layer_of_an_8da4w_llama(ingot):
    """Few roundings follow one another here, so in most rows none falls the other way. But that takes
    float32 throughout, since a quantized file also rounds its keys and values."""
    export, ids, wanted, _ = smollm_in_8da4w(ingot, num_hidden_layers=1)
    model, widened = export(), export("--quant", "f32")
    for device in FAST_DEVICES:
        for file, allowed in ((widened, 1e-4), (model, 0.03)):
            errors = (ingot.logits(file, ids[:24], device) - wanted[:24]).norm(dim=1) / wanted[:24].norm(
                dim=1
            )
            print(f"{device}: a row is off by {errors.median():.2g}, and at worst by {errors.max():.2g}")
            assert errors.median() < allowed


def test_a_whole_8da4w_llama(ingot):
    """Over 30 layers, rounding magnifies any difference: PyTorch's own logits move by a tenth if its input
    moves by 1e-5. So the measure is the loss against the float model, which must be PyTorch's."""
    export, ids, wanted, plain = smollm_in_8da4w(ingot)
    model = export()

    def divergence(logits, base):
        return float((base.softmax(1) * (base.log_softmax(1) - logits.log_softmax(1))).sum(1).mean())

    for device in FAST_DEVICES:
        found = ingot.logits(model, ids, device)
        ours, theirs = divergence(found, plain), divergence(wanted, plain)
        print(f"{device}: KL {ours:.3f}, PyTorch's {theirs:.3f}; apart {divergence(found, wanted):.3f}")
        assert ours == pytest.approx(theirs, rel=0.1) and divergence(found, wanted) < theirs / 2
