"""Puts the rounded numbers of an .ingot file back into transformers' model.

An export merges, interleaves and stacks the rows of matrices. Each stored row finds its way back as the
rounding of one row of the checkpoint, so none of that is repeated here, and a misplaced row shows.
"""

import numpy as np
import torch

import make_tiny
from ingot_reader import decode

# Rounding to 4 bits moves a row by about a tenth of its length. Another random row is 1.4 away.
FURTHEST = 0.25


def rows_of(name, parameter, model):
    """A view of the parameter as [rows, ...], whose other axes are in the order of the file's columns."""
    if ".c_" in name:  # GPT-2 stores these transposed
        return parameter.T
    if ".experts." in name:
        return parameter.flatten(0, 1)
    if name.endswith("subsampling.linear.weight"):  # a frame's bands come before its channels
        channels = model.config.encoder_config.subsampling_conv_channels
        return parameter.unflatten(1, (channels, -1)).movedim(1, -1)
    return parameter.movedim(1, -1)  # a convolution's taps come before its channels


def nearest_rows(numbers, matrices):
    """Each of the matrices, with those of its rows that are among the numbers, and which they are."""
    fitting = [matrix for matrix in matrices if matrix[0].numel() == numbers.shape[1]]
    nearest = torch.cdist(numbers, torch.cat([matrix.flatten(1) for matrix in fitting])).argmin(1)
    assert len(nearest.unique()) == len(numbers)
    for matrix in fitting:
        here = (nearest >= 0) & (nearest < len(matrix))
        yield matrix, nearest[here], numbers[here]
        nearest = nearest - len(matrix)


@torch.no_grad()
def with_stored_numbers(name, folder, path, weights):
    """The model of one of make_tiny's checkpoints. `weights` is from `ingot inspect`."""
    model = make_tiny.families()[name][0].from_pretrained(folder, attn_implementation="eager").eval()
    matrices = {
        make_tiny.published_name(key, model.config.model_type): rows_of(key, parameter, model)
        for key, parameter in model.named_parameters()
        if parameter.ndim > 1
    }
    data = np.fromfile(path, np.uint8)
    for weight in weights:
        if weight["layout"] == "dense":
            continue
        numbers = decode(data[weight["offset"] :], weight["shape"], weight["format"], weight["layout"])
        if weight["name"].endswith("relative_k_proj.weight"):  # the checkpoint alternates sines and cosines
            numbers = numbers.unflatten(1, (2, -1)).flip(1).movedim(1, -1).flatten(1)
        same = matrices.get(weight["name"])
        is_whole = same is not None and len(same) == len(numbers)  # as a vocabulary is, too long to search
        places = [(same, slice(None), numbers)] if is_whole else nearest_rows(numbers, matrices.values())
        for matrix, rows, stored in places:
            before = matrix[rows]
            errors = (stored - before.flatten(1)).norm(dim=1)
            assert (errors <= FURTHEST * before.flatten(1).norm(dim=1)).all(), weight["name"]
            matrix[rows] = stored.reshape(before.shape)
    return model
