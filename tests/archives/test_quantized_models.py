"""Whole quantized models: a PT2E ResNet-18 and an 8da4w Llama."""

import torch
import transformers
from huggingface_hub import snapshot_download

from exported import call, saved
from model_zoo import MODELS
from program import DEVICES
from quantized_archives import error_of, with_pt2e, with_static_cache, with_torchao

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


def test_an_8da4w_llama(ingot):
    folder = snapshot_download(
        "HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["*.json", "model.safetensors"]
    )
    module = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).requires_grad_(
        False
    )
    ids = transformers.AutoTokenizer.from_pretrained(folder).encode(
        "The capital of France is Paris, and the capital of Italy is"
    )
    plain = module(torch.tensor([ids])).logits[0]
    wanted = with_torchao(module, "8da4w")(torch.tensor([ids])).logits[0]
    # Its own rounding of activations magnifies any difference, so the measure is how far PyTorch moves.
    torch.manual_seed(0)
    embedded = module.get_input_embeddings()(torch.tensor([ids]))
    nudged = embedded * (1 + 1e-5 * torch.randn_like(embedded))
    noise = error_of(module(inputs_embeds=nudged).logits[0], wanted)
    torch.export.save(with_static_cache(module, 256), ingot.folder / "llama.pt2")
    model = ingot.export(ingot.folder / "llama.pt2", "--tokenizer", folder)
    for device in FAST_DEVICES:
        found = ingot.logits(model, ids, device)
        error = error_of(found, wanted)
        print(f"{device}: off by {error:.2g}, and PyTorch by {noise:.2g}")
        assert error < min(2 * noise, error_of(plain, wanted)) and found[-1].argmax() == wanted[-1].argmax()
