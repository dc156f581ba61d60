"""The small modules again: decomposed, and saved by an older PyTorch."""

import subprocess
from pathlib import Path

import pytest
import torch

import control_flow_cases
from exported import assert_matches, call, check
from program import DEVICES
from torch_cases import CASES

OLD_PYTHON = Path(__file__).parents[2] / ".env/old-torch/bin/python"
# It cannot export the first two, and records wrong types or shapes for the others.
OLD_CASES = [name for name in CASES if name not in ("converted_in_place", "decoder", "integers", "recurrent")]


@pytest.mark.parametrize("name", CASES)
def test_decomposed(ingot, name):
    check(ingot, CASES[name], CASES[name].save(ingot.folder / "model.pt2", decomposed=True), DEVICES)


# PyTorch cannot decompose a loop that carries a Python number.
@pytest.mark.parametrize("name", [name for name in control_flow_cases.CASES if name != "counting"])
def test_decomposed_control_flow(ingot, name):
    case = control_flow_cases.CASES[name]
    check(ingot, case, case.save(ingot.folder / "model.pt2", decomposed=True), DEVICES)


@pytest.fixture(scope="module")
def old_archives(tmp_path_factory):
    folder = tmp_path_factory.mktemp("old")
    subprocess.run(
        [OLD_PYTHON, Path(__file__).with_name("save_cases.py"), folder, "integers", *OLD_CASES], check=True
    )
    return folder


@pytest.mark.parametrize("decomposed", [False, True])
@pytest.mark.parametrize("name", OLD_CASES)
def test_older_pytorch(ingot, old_archives, name, decomposed):
    model = ingot.export(old_archives / f"{name}-{decomposed}.pt2")
    assert ingot.json("inspect", model)["task"]["torch_version"].startswith("2.7.")
    calls, expected = torch.load(old_archives / f"{name}.pt")
    assert_matches(call(ingot, model, calls), expected, 1e-4)


def test_a_wrongly_typed_quotient_is_refused(ingot, old_archives):
    message = ingot.refusal(
        "export", old_archives / "integers-False.pt2", "-o", ingot.folder / "refused.ingot"
    )
    assert "aten.div.Tensor" in message and "update PyTorch" in message
