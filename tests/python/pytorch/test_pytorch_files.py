"""The files that `ingot call` reads its inputs from, and the names of what it gives."""

from collections import namedtuple

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from torch.export import Dim

from exported import saved
from program import Ingot

Pair = namedtuple("Pair", "low high")
torch.utils._pytree._register_namedtuple(Pair, serialized_type_name="test_pytorch_files.Pair")
X, IDS = np.arange(6, dtype=np.float32).reshape(2, 3), np.array([2, 0])


class Detector(torch.nn.Module):
    def forward(self, x, ids):
        return {
            "logits": x[:, ids],
            "absent": None,
            "boxes": [x + 1, Pair(x.min(), x.max())],
            "output_0": x * 2,
        }


@pytest.fixture(scope="module")
def ingot(tmp_path_factory):
    return Ingot(tmp_path_factory.mktemp("files"))


@pytest.fixture(scope="module")
def model(ingot):
    example = torch.ones(4, 3), torch.tensor([1, 2])
    return ingot.export(saved(ingot, Detector(), *example, dynamic_shapes=({0: Dim.DYNAMIC}, None)))


def outputs(ingot, model, *files):
    flags = [word for file in files for word in ("--input", ingot.folder / file)]
    ingot.call("call", model, "--device", "cpu", *flags, "--output", ingot.folder / "out")
    return load_file(ingot.folder / "out")


def test_without_inputs_it_takes_the_example(ingot, model):
    assert outputs(ingot, model)["logits"].tolist() == [[1, 1]] * 4
    assert ingot.json("call", model, "--device", "cpu", "--repeat", 2)["seconds"] > 0


def test_outputs_keep_their_names_and_sizes_their_axes(ingot, model):
    found = outputs(ingot, model)
    names = {"logits": 0, "boxes.0": 1, "boxes.1.low": 2, "boxes.1.high": 3}
    assert found.keys() == names.keys() | {f"output_{index}" for index in range(5)}
    assert all((found[name] == found[f"output_{index}"]).all() for name, index in names.items())
    assert "output_0 (logits): F32[x.dim0, 2]" in ingot.call("inspect", model).stdout


@pytest.mark.parametrize("x", [X, np.asfortranarray(X), X.astype(np.float64), X.astype(np.float16)])
def test_numpy_files(ingot, model, x):
    np.save(ingot.folder / "x.npy", x)
    np.save(ingot.folder / "ids.npy", IDS)
    np.savez(ingot.folder / "named.npz", ids=IDS, x=x)
    np.savez_compressed(ingot.folder / "ordered.npz", x, IDS)
    for files in (["x.npy", "ids.npy"], ["named.npz"], ["ordered.npz"]):
        assert (outputs(ingot, model, *files)["logits"] == X[:, IDS]).all()


@pytest.mark.parametrize(
    ("write", "words"),
    [
        (lambda file: file.write(b"\x89PNG\r\n\x1a\n" + bytes(40)), "numpy.savez"),
        (lambda file: np.save(file, X), "one .npy file for each"),
        (lambda file: np.save(file, np.array(["a"])), "astype"),
        (lambda file: np.save(file, X.astype(">f4")), "astype"),
        (lambda file: np.savez(file, x=X, other=IDS), "expected the tensors [x, ids]"),
        (lambda file: (np.save(file, X), file.truncate(file.tell() - 4)), "cut short"),
    ],
)
def test_other_files_are_refused(ingot, model, write, words):
    with open(ingot.folder / "bad", "wb") as file:
        write(file)
    flags = ["--device", "cpu", "--input", ingot.folder / "bad", "--output", ingot.folder / "out"]
    assert words in ingot.call("call", model, *flags, status=2).stderr
