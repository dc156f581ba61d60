"""Saves samples of PyTorch's own op database as archives, with their inputs and what eager PyTorch gives.

    python op_database.py FOLDER [ENTRY...]

An entry becomes FOLDER/ENTRY, with N.pt2, N.in and N.out for each sample. Exporting is slow, so an entry
that is already there is kept. op_verdicts.py judges Ingot by them, and needs no PyTorch.
"""

import logging
import random
import shutil
import sys
import warnings
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

ENTRIES = {entry.full_name: entry for entry in op_db if torch.float32 in entry.supported_dtypes("cpu")}
# The first samples are mostly the degenerate ones, so some later ones are drawn too.
FIRST_SAMPLES, DRAWN_SAMPLES = 2, 8
MOST_ELEMENTS = 200_000


class Sample(torch.nn.Module):
    """An op whose tensor arguments are the model's inputs."""

    def __init__(self, op, sample):
        super().__init__()
        self.op = op
        self.leaves, self.spec = tree_flatten((sample.input, sample.args, sample.kwargs))

    def inputs(self):
        tensors = [leaf for leaf in self.leaves if isinstance(leaf, torch.Tensor)]
        return tuple(x.detach().clone(memory_format=torch.contiguous_format) for x in tensors)

    def forward(self, *inputs):
        given = iter(inputs)
        leaves = [next(given) if isinstance(leaf, torch.Tensor) else leaf for leaf in self.leaves]
        first, arguments, keywords = tree_unflatten(leaves, self.spec)
        return tuple(x for x in tree_leaves(self.op(first, *arguments, **keywords)) if x is not None)


def plain(x):
    return torch.as_tensor(x).resolve_conj().resolve_neg().clone(memory_format=torch.contiguous_format)


def save_sample(module, stem, decomposed):
    if sum(x.numel() for x in module.inputs()) > MOST_ELEMENTS:
        return
    program = torch.export.export(module, module.inputs())
    expected = {f"output_{index}": plain(x) for index, x in enumerate(module(*module.inputs()))}
    names = program.graph_signature.user_inputs
    save_file(dict(zip(names, module.inputs(), strict=True)), stem.with_suffix(".in"))
    save_file(expected, stem.with_suffix(".out"))
    torch.export.save(program.run_decompositions() if decomposed else program, stem.with_suffix(".partial"))
    stem.with_suffix(".partial").rename(stem.with_suffix(".pt2"))


def save_entry(name, folder, decomposed=False):
    """A sample that PyTorch cannot export or save is left out."""
    if (folder / name).exists():
        return
    partial = folder / "partial"
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    entry = ENTRIES[name]
    torch.manual_seed(0)
    samples = list(enumerate(entry.sample_inputs("cpu", torch.float32)))
    later = samples[FIRST_SAMPLES:]
    drawn = random.Random(name).sample(later, min(DRAWN_SAMPLES, len(later)))
    for index, sample in drawn[:1] or samples[:1] if decomposed else samples[:FIRST_SAMPLES] + drawn:
        try:
            save_sample(Sample(entry.op, sample), partial / str(index), decomposed)
        except Exception:
            continue
    partial.rename(folder / name)


def save_entries(folder, names=ENTRIES, decomposed=False):
    logging.disable(logging.CRITICAL)
    with warnings.catch_warnings(action="ignore"):
        for name in names:
            save_entry(name, folder, decomposed)
    logging.disable(logging.NOTSET)


if __name__ == "__main__":
    torch.set_num_threads(1)
    save_entries(Path(sys.argv[1]), sys.argv[2:] or ENTRIES)
