"""Saves modules with torch.export, and compares `ingot call` with them. It imports under any PyTorch."""

import inspect
import re
import zipfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from safetensors.torch import load_file, save_file
from torch.export import Dim
from torch.utils._pytree import tree_leaves


class Function(torch.nn.Module):
    """Calls `body` with itself, which holds the parts, and the inputs."""

    def __init__(self, body, **parts):
        super().__init__()
        self.body = body
        for name, part in parts.items():
            if isinstance(part, torch.nn.Module | torch.nn.Parameter):
                setattr(self, name, part)
            else:
                self.register_buffer(name, part)

    def forward(self, *inputs):
        return tuple(tree_leaves(self.body(self, *inputs)))


@dataclass
class Case:
    make: Callable  # gives the module
    inputs: Callable  # gives a tuple of tensors for some sizes
    sizes: list = field(default_factory=lambda: [()])  # the example's come first

    def module(self):
        torch.manual_seed(0)
        return self.make().eval().requires_grad_(False)

    def calls(self):
        torch.manual_seed(1)
        return [self.inputs(*sizes) for sizes in self.sizes]

    def save(self, path, decomposed=False):
        return save(self.module(), self.calls(), path, decomposed)

    def expected(self):
        module = self.module()
        return [[torch.as_tensor(x).clone() for x in tree_leaves(module(*inputs))] for inputs in self.calls()]


def save(module, calls, path, decomposed=False):
    """Exports at the first call's inputs. A size is dynamic if it differs between the calls."""
    shapes = tuple(
        {axis: Dim.DYNAMIC for axis in range(same[0].dim()) if len({x.shape[axis] for x in same}) > 1}
        for same in zip(*calls, strict=True)
    )
    first, *_ = inspect.signature(module.forward).parameters.values()
    shapes = (shapes,) if first.kind == first.VAR_POSITIONAL else shapes
    program = torch.export.export(module, calls[0], dynamic_shapes=shapes, strict=False)
    torch.export.save(program.run_decompositions() if decomposed else program, path)
    return path


def saved(ingot, module, *inputs, **options):
    torch.export.save(torch.export.export(module, inputs, **options), ingot.folder / "model.pt2")
    return ingot.folder / "model.pt2"


def edited(archive, ending, change):
    """A copy in which `change` has been applied to the member whose name ends so."""
    copy = archive.with_name("edited.pt2")
    with zipfile.ZipFile(archive) as old, zipfile.ZipFile(copy, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name.endswith(ending) else old.read(name))
    return copy


def check(ingot, case, archive, devices, tolerance=1e-4):
    """Returns the .ingot file."""
    model = ingot.export(archive)
    for device in devices:
        assert_matches(call(ingot, model, case.calls(), device), case.expected(), tolerance)
    return model


def ops_of(ingot, model):
    return Counter(
        re.findall(r" = (\w+)\(", ingot.json("inspect", model, "--graph")["functions"][0]["graph"])
    )


def call_arguments(ingot, model, calls):
    """The flags for these calls, and the files that they will write."""
    names = [port["name"] for port in ingot.json("inspect", model)["task"]["inputs"]]
    flags, outputs = [], []
    for index, inputs in enumerate(calls):
        path = ingot.folder / f"in{index}.safetensors"
        save_file({name: x.contiguous().clone() for name, x in zip(names, inputs, strict=True)}, path)
        outputs.append(ingot.folder / f"out{index}.safetensors")
        flags += ["--input", path, "--output", outputs[-1]]
    return flags, outputs


def call(ingot, model, calls, device="cpu"):
    """The outputs of each of several calls in a row, by name."""
    flags, outputs = call_arguments(ingot, model, calls)
    result = ingot.call("call", model, "--device", device, "--threads", 2, *flags)
    assert "Sharing the model" not in result.stderr, "part of it ran on another device"
    return [{name: x.clone() for name, x in load_file(path).items()} for path in outputs]


def assert_matches(found, expected, tolerance):
    for number, (outputs, wanted) in enumerate(zip(found, expected, strict=True)):
        named = {f"output_{index}": x for index, x in enumerate(wanted)}
        try:
            torch.testing.assert_close(outputs, named, atol=tolerance, rtol=tolerance, equal_nan=True)
        except AssertionError as error:
            raise AssertionError(f"call {number}: {error}") from None
