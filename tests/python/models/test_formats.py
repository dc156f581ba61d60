"""The released files in tests/formats must open in every later Ingot, and give what they gave."""

import json
import re
import struct
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from program import tolerance
from stages import relative_error

ROOT = Path(__file__).parents[3]
FILES = sorted(ROOT.glob("tests/formats/v*/*.ingot"))
OUTPUT_FLAGS = {"run": "--logits", "transcribe": "--dump", "call": "--output"}


@pytest.fixture(params=FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def model(request):
    return request.param


def version_of(model):
    return struct.unpack_from("<I", model.read_bytes(), 8)[0]


def test_every_kind_of_task_has_a_released_file(ingot):
    table = re.search(r"kNames = \{(.*?)\}", (ROOT / "src/artifact/task_kind.cpp").read_text(), re.DOTALL)[1]
    kinds = {ingot.json("inspect", model)["task"]["kind"] for model in FILES}
    assert kinds == set(re.findall(r'"(\w+)"', table))


def test_every_stored_op_is_in_a_released_file(ingot):
    headers = "".join(header.read_text() for header in ROOT.glob("src/ir/ops/*.h"))
    graphs = "".join(ingot.call("inspect", model, "--graph").stdout for model in FILES)
    only_at_load = {"adjust", "pool_tail", "sample", "score"}
    assert set(re.findall(r'kName = "(\w+)"', headers)) - set(re.findall(r" (\w+)\(", graphs)) == only_at_load


def test_it_is_whole(ingot, model):
    assert f"v{version_of(model)}" == model.parent.name
    assert ingot.json("inspect", model, "--verify")["functions"]


def test_it_gives_the_output_of_its_reference(ingot, model, device):
    case, written = json.loads(model.with_suffix(".json").read_text()), ingot.folder / "out.safetensors"
    command, *flags = case["command"]
    outputs = (
        [OUTPUT_FLAGS[command], written] * max(flags.count("--input"), 1) if command in OUTPUT_FLAGS else []
    )
    result = ingot.call(command, model, *flags, *outputs, "--device", device, "--json", cwd=model.parent)
    printed = json.loads(result.stdout)
    assert {key: printed[key] for key in case["prints"]} == case["prints"]
    for name, expected in load_file(model.with_suffix(".safetensors")).items():
        found = (load_file(written)[name] if outputs else torch.tensor(printed[name]))[-len(expected) :]
        if model.stem.startswith("quantized"):  # the bounds of test_models.py
            assert relative_error(found, expected) < (0.005 if device == "reference" else 0.04)
        else:
            torch.testing.assert_close(found, expected, atol=tolerance(device), rtol=0)


@pytest.mark.parametrize(
    "command", ["inspect", "run --tokens 1", "transcribe CLIP", "call --input a --output b"]
)
def test_a_file_from_a_newer_version_names_both(ingot, tiny, command):
    """Only the magic number and the version are sure to stay where they are."""
    newest, newer = max(FILES, key=version_of), ingot.folder / "newer.ingot"
    version = version_of(ingot.export(tiny("qwen2")))
    newer.write_bytes(newest.read_bytes()[:8] + struct.pack("<I", version + 1) + bytes(1000))
    name, *flags = [
        ROOT / "tests/formats/v1/clip.wav" if word == "CLIP" else word for word in command.split()
    ]
    message = ingot.refusal(name, newer, *flags)
    assert (
        f"format version {version + 1}, and this Ingot reads versions 1 to {version}. Update Ingot" in message
    )
