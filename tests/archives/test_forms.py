"""The small modules again: decomposed, and saved by an older PyTorch, which saves RAFT too."""

import subprocess
from pathlib import Path

import pytest
import torch

from cases import control_flow_cases
from cases.torch_cases import CASES
from exported import assert_matches, call, check
from program import DEVICES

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


SAVE_UNIQUE = """
import sys, torch
class Unique(torch.nn.Module):
    def forward(self, x):
        return torch.unique(x, return_inverse=True)
torch.export.save(torch.export.export(Unique(), (torch.ones(5),)), sys.argv[1])
"""


def test_wrongly_typed_places_are_refused(ingot):
    subprocess.run([OLD_PYTHON, "-c", SAVE_UNIQUE, archive := ingot.folder / "unique.pt2"], check=True)
    assert "return_inverse" in ingot.refusal("export", archive, "-o", ingot.folder / "refused.ingot")


SAVE_RAFT = """
import torch
from torchvision.models.optical_flow import raft_small

torch.manual_seed(0)
module, frames = raft_small().eval().requires_grad_(False), tuple(torch.rand(2, 1, 3, 128, 160) * 2 - 1)
torch.export.save(torch.export.export(module, frames, strict=False), "raft.pt2")
torch.save((frames, module(*frames)[-1]), "raft.pt")
"""


def test_raft_small(ingot):
    subprocess.run([OLD_PYTHON, "-c", SAVE_RAFT], cwd=ingot.folder, check=True)
    frames, flow = torch.load(ingot.folder / "raft.pt")
    model = ingot.export(ingot.folder / "raft.pt2")
    for device in (device for device in DEVICES if device != "reference"):
        assert (call(ingot, model, [frames], device)[0]["output_11"] - flow).norm() < 1e-3 * flow.norm()
