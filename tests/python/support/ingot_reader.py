"""Decodes the matrices of an .ingot file from their description in docs/file-format.md."""

import numpy as np
import torch


def round_up(value, multiple):
    return -(-value // multiple) * multiple


def read_plane(data, rows, row_bytes, unit, layout):
    """The plane's rows as bytes, and the data after it."""
    plane = data[: rows * row_bytes]
    if layout == "panels":
        plane = plane.reshape(rows // 16, -1, 16, unit).swapaxes(1, 2)
    return plane.reshape(rows, row_bytes), data[round_up(rows * row_bytes, 256) :]


def decode(data, shape, format_name, layout):
    encoding, _, group = format_name.removesuffix("+offset").partition("/")
    bits, group = int(encoding.lstrip("bfint")), int(group or 32)
    rows, columns = round_up(shape[0], 16 if layout == "panels" else 1), round_up(shape[1], group)
    codes, data = read_plane(data, rows, columns * bits // 8, 2 if encoding == "f16" else 4, layout)
    if encoding == "f16":
        numbers = codes.view(np.float16)
    elif encoding == "bf16":
        numbers = (codes.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    else:
        if bits == 4:
            blocks = codes.reshape(rows, -1, 16)
            codes = np.concatenate([blocks & 15, blocks >> 4], 2)
        elif bits == 6:
            runs = codes.reshape(rows, -1, 12)
            last = sum(runs[..., 4 * part : 4 * part + 4] >> 6 << 2 * part for part in range(3))
            codes = np.concatenate([runs & 63, last], 2)
        codes = codes.reshape(rows, columns).astype(np.float32)
        scales, data = read_plane(data, rows, columns // group * 2, 2, layout)
        scales = scales.view(np.float16).repeat(group, 1)
        if format_name.endswith("+offset"):
            offsets = read_plane(data, rows, columns // group * 2, 2, layout)[0].view(np.float16)
            numbers = codes * scales + offsets.repeat(group, 1)
        else:
            numbers = (codes - 2 ** (bits - 1)) * scales
    return torch.tensor(numbers[: shape[0], : shape[1]], dtype=torch.float32)


def read_matrices(path, weights, checkpoint):
    """The format and the numbers of each of the checkpoint's matrices. `weights` is from `ingot inspect`."""
    data, matrices = np.fromfile(path, np.uint8), {}
    for weight in weights:
        if weight["layout"] == "dense":
            continue
        numbers = decode(data[weight["offset"] :], weight["shape"], weight["format"], weight["layout"])
        scope, dot, parts = weight["name"].partition(".weight")[0].rpartition(".")
        names = [f"{scope}{dot}{part}.weight" for part in parts.split("+")]
        if weight["name"].endswith("(interleaved)"):
            numbers = torch.cat([numbers[0::2], numbers[1::2]])
        for name, part in zip(names, numbers.split([len(checkpoint[name]) for name in names]), strict=True):
            matrices[name] = weight["format"], part
    return matrices
