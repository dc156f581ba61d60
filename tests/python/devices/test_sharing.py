"""A model that exceeds the GPU's memory has its layers shared out, and gives what transformers gives."""

import re

import pytest
import torch
from safetensors.torch import load_file

from clips import write_clip
from program import DEVICES, joined, tolerance
from stages import assert_matches_golden, transcribe
from test_matrix import SPEECH

UNITS = {"kB": 1, "MB": 1000}


def kilobytes(pattern, text):
    number, unit = re.search(pattern.format(r"([\d.]+) (\w+)"), text).groups()
    return float(number) * UNITS[unit]


def layer_counts(text):
    return [int(count) for count in re.findall(r" with (\d+) layer", text)]


@pytest.fixture(params=[device for device in DEVICES if device not in ("reference", "cpu")])
def gpu(request):
    return request.param


@pytest.fixture
def starve(ingot, gpu, monkeypatch):
    """Leaves the GPU too little for about half of the weights. Returns the refusal of the GPU alone."""

    def limit(command, model, *flags):
        monkeypatch.setenv("INGOT_GPU_MEMORY_KB", "0")
        refusal = ingot.refusal(command, model, *flags, "--device", gpu)
        listing = ingot.call("inspect", model).stdout
        weights = kilobytes(r"weights +{} of f32 \(panels", listing)
        monkeypatch.setenv("INGOT_GPU_MEMORY_KB", str(int(kilobytes("needs {}", refusal) - weights / 3)))
        return refusal

    return limit


@pytest.mark.parametrize("name", ["llama32", "qwen35_moe_short", "gemma3_text"])
def test_text(ingot, tiny, starve, gpu, name):
    model, golden = ingot.export(tiny(name), "--quant", "f32"), load_file(tiny(name) / "golden.safetensors")
    flags = ["--tokens", joined(golden["input_ids"][0]), "--max-new-tokens", 12]
    assert f"--device {gpu},cpu" in starve("run", model, *flags)
    on_gpu, on_cpu = layer_counts(ingot.json("run", model, *flags, "--device", f"{gpu},cpu")["device"])
    assert on_gpu > 0 and on_cpu > 0
    for devices in (f"{gpu},cpu", f"{gpu},{gpu},cpu"):
        logits, tokens = ingot.run(model, golden["input_ids"][0], devices, new_tokens=12)
        torch.testing.assert_close(logits, golden["logits"][0], atol=tolerance(gpu), rtol=0)
        assert tokens == golden["greedy"][0, -12:].tolist()


@pytest.mark.parametrize("name", SPEECH)
def test_speech(ingot, tiny, gpu, monkeypatch, name):
    model, golden = ingot.export(tiny(name), "--quant", "f32"), load_file(tiny(name) / "golden.safetensors")
    weights = kilobytes(r"weights +{} of f32 \(panels", ingot.call("inspect", model).stdout)
    monkeypatch.setenv("INGOT_GPU_MEMORY_KB", str(int(weights / 2)))
    devices = f"{gpu},{gpu},cpu"
    report, stages = transcribe(ingot, model, golden["waveform"], *SPEECH[name], device=devices)
    assert_matches_golden(name, report["tokens"], stages, golden, gpu)
    clip = write_clip(ingot.folder / "clip.wav", golden["waveform"])
    notices = ingot.call("transcribe", model, clip, *SPEECH[name], "--device", devices).stderr
    assert len(layer_counts(notices)) == 3


def test_inspect_shows_what_runs_where(ingot, tiny, gpu, monkeypatch):
    model = ingot.export(tiny("llama32"), "--quant", "f32")
    report = ingot.json("inspect", model, "--device", gpu)
    (partition,) = report["placement"]
    assert partition["device"].startswith(gpu) and partition["nodes"] == report["functions"][0]["nodes"]
    monkeypatch.setenv("INGOT_GPU_MEMORY_KB", str(report["state_bytes_per_token"] * 4096 // 1000))
    listing = ingot.call("inspect", model, "--device", f"{gpu},cpu").stdout
    assert re.findall(r"nodes of forward on (\w+).*attention", listing) == [gpu, "cpu"]


@pytest.mark.parametrize("command", [["run", "--tokens", "1"], ["chat"], ["bench"], ["inspect"], ["serve"]])
def test_a_misspelt_device_is_refused_before_the_export(ingot, tiny, command):
    assert "no device called 'vulcan'" in ingot.refusal(*command, tiny("llama32"), "--device", "vulcan")
    assert not list(ingot.cache.rglob("*.ingot"))


def test_bad_settings_are_refused(ingot, tiny, gpu, monkeypatch):
    run = ["run", ingot.export(tiny("llama32")), "--tokens", "1", "--device"]
    assert "no device called 'gpu'" in ingot.refusal(*run, f"{gpu},gpu")
    assert "no device called ''" in ingot.refusal(*run, "cpu,")
    monkeypatch.setenv("INGOT_GPU_MEMORY_KB", "4G")
    assert "whole number of kilobytes" in ingot.refusal(*run, gpu)
