"""Qwen3.5's recurrent state and experts against transformers, however the tokens are shared out."""

import json
import subprocess

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from program import PROGRAM, edit_json, tolerance


@pytest.mark.parametrize(
    ("name", "rows", "lengths"),
    [
        ("qwen35_moe_text", 1, [20]),
        ("qwen35_moe_text", 1, [9, 3, 6]),
        ("qwen35_moe_text", 70, [140, 70, 3]),
        ("qwen35_text", 33, [66, 1]),
    ],
    ids=["token by token", "batched", "chunked and batched", "dense"],
)
@torch.no_grad()
def test_any_steps_give_the_logits_of_transformers(ingot, tiny, name, rows, lengths, device):
    reference = transformers.AutoModelForCausalLM.from_pretrained(tiny(name), attn_implementation="eager")
    prompts = [torch.randint(256, (n,), generator=torch.Generator().manual_seed(n)) for n in lengths]
    expected = torch.cat([reference(ids[None]).logits[0] for ids in prompts])
    output = ingot.folder / "logits"
    listed = json.dumps([ids.tolist() for ids in prompts])
    probe = PROGRAM.parent / "tests" / "steps_probe"
    subprocess.run([probe, ingot.export(tiny(name)), device, str(rows), output, listed], check=True)
    found = torch.from_numpy(np.fromfile(output, np.float32)).view(expected.shape)
    torch.testing.assert_close(found, expected, atol=tolerance(device), rtol=0)


def test_experts_may_be_stored_one_by_one(ingot, tiny, copy_of):
    folder = copy_of("qwen35_moe")
    tensors = load_file(folder / "model.safetensors")
    for name in [name for name in tensors if ".experts." in name]:
        scope, kind = name.rsplit(".", 1)
        for index, matrix in enumerate(tensors.pop(name)):
            parts = (
                {"down": matrix}
                if kind == "down_proj"
                else dict(zip(("gate", "up"), matrix.chunk(2), strict=True))
            )
            tensors |= {f"{scope}.{index}.{part}_proj.weight": rows.clone() for part, rows in parts.items()}
    tensors["mtp.fc.weight"] = torch.zeros(2, 2)
    save_file(tensors, folder / "model.safetensors")
    assert "does not use" not in ingot.call("export", folder, "-o", ingot.folder / "split.ingot").stderr
    assert (ingot.folder / "split.ingot").read_bytes() == ingot.export(tiny("qwen35_moe")).read_bytes()


@pytest.mark.parametrize(
    "change",
    [
        {"hidden_act": "gelu"},
        {"attn_output_gate": False},
        {"mlp_only_layers": [0]},
        {"layer_types": ["sliding_attention"] * 4},
    ],
    ids=lambda change: next(iter(change)),
)
def test_settings_that_it_does_not_follow_are_refused(ingot, copy_of, change):
    folder = copy_of("qwen35_moe_text")
    edit_json(folder / "config.json", **change)
    assert next(iter(change)) in ingot.refusal("export", folder, "-o", ingot.folder / "model.ingot")
