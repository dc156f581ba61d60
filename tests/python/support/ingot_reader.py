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


def unpack(codes, bits):
    """Blocks of `bits` words, as [rows, blocks, 8 quads, 4 columns]."""
    words = codes.reshape(len(codes), -1, bits, 4)
    if bits == 6:
        runs = codes.reshape(len(codes), -1, 3, 4)
        last = sum(runs[:, :, [part]] >> 6 << 2 * part for part in range(3))
        return np.concatenate([runs & 63, last], 2)
    quads, taken = 0, 0
    for width in (width for width in (8, 4, 2, 1) if bits & width):
        field = [words[:, :, taken + q % width] >> q // width * width & 2**width - 1 for q in range(8)]
        quads, taken = quads + (np.stack(field, 2) << taken), taken + width
    return quads


def read_scales(data, rows, columns, group, options, layout):
    """Each group's scale and offset."""
    unit = 1 if "e8m0" in options else 4 if "f32" in options else 2

    def floats(plane):
        if unit == 1 or "bf16" in options:
            return (plane.view(f"u{unit}").astype(np.uint32) << (23 if unit == 1 else 16)).view(np.float32)
        return plane.view(f"f{unit}").astype(np.float32)

    scales, data = read_plane(data, rows, columns // group * unit, unit, layout)
    scales = floats(scales)
    if "zero" in options:
        return scales, -scales * read_plane(data, rows, columns // group, 1, layout)[0]
    if "offset" in options:
        return scales, floats(read_plane(data, rows, columns // group * unit, unit, layout)[0])
    return scales, np.zeros_like(scales)


def read_factors(data, rows, columns, group, options, layout):
    size = 20 if "offset" in options else 2 + 256 // group
    blocks = read_plane(data, rows, columns // 256 * size, 2, layout)[0].reshape(rows, -1, size)
    shared = blocks.view(np.float16)[..., :2].astype(np.float32)
    if "offset" not in options:
        scales = (shared[..., :1] * blocks[..., 2:].view(np.int8)).reshape(rows, -1)
        return scales, np.zeros_like(scales)
    own = blocks[..., 4:]
    factors = (own & 15, own >> 4) if group == 16 else (own[..., 0::2], own[..., 1::2])
    return [(shared[..., [part]] * factors[part]).reshape(rows, -1) for part in (0, 1)]


def decode(data, shape, format_name, layout, table=None):
    head, *options = format_name.split("+")
    encoding, _, group = head.partition("/")
    bits, group = int(encoding.lstrip("bfinpt")), int(group or 32)
    rows, columns = (
        round_up(shape[0], 16 if layout == "panels" else 1),
        round_up(shape[1], 256 if "factors" in options else max(group, 32)),
    )
    codes, data = read_plane(data, rows, columns * bits // 8, 2 if encoding == "f16" else 4, layout)
    if encoding in ("f16", "f32"):
        numbers = codes.view(f"<f{bits // 8}")
    elif encoding == "bf16":
        numbers = (codes.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    else:
        codes = unpack(codes, bits).reshape(rows, columns)
        if table:
            levels = np.float32(table)[codes]
        elif encoding == "fp8":
            levels = torch.tensor(codes).view(torch.float8_e4m3fn).float().numpy()
        else:
            levels = codes.astype(np.float32) - (0 if {"offset", "zero"} & set(options) else 2 ** (bits - 1))
        read_grids = read_factors if "factors" in options else read_scales
        scales, offsets = read_grids(data, rows, columns, group, options, layout)
        numbers = levels * scales.repeat(group, 1) + offsets.repeat(group, 1)
    return torch.tensor(numbers[: shape[0], : shape[1]], dtype=torch.float32)


def read_matrices(path, weights, checkpoint):
    """The format and the numbers of each of the checkpoint's matrices. `weights` is from `ingot inspect`."""
    data, matrices = np.fromfile(path, np.uint8), {}
    for weight in weights:
        if weight["layout"] == "dense":
            continue
        numbers = decode(
            data[weight["offset"] :], weight["shape"], weight["format"], weight["layout"], weight.get("table")
        )
        names = [part["name"] for part in weight["parts"]] or [weight["name"]]
        if weight["interleaved"]:
            numbers = torch.cat([numbers[0::2], numbers[1::2]])
        for name, part in zip(names, numbers.split([len(checkpoint[name]) for name in names]), strict=True):
            matrices[name] = weight["format"], part
    return matrices
