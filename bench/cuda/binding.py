"""launch.cu's functions, on PyTorch's tensors. The structs mirror those of the kernels."""

import ctypes
import itertools
import math
from ctypes import byref, c_bool, c_float, c_int, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

SLAB = PAGE = 64
STRIP = 16
MATVEC_TOKENS = 8
LANE_FACTOR = 2.0**67
EPSILON = 1e-5
NO_WINDOW = 2**31 - 1


def struct(*groups: tuple[Any, str]) -> Any:
    fields = [(name, kind) for kind, names in groups for name in names.split()]
    return type("Struct", (ctypes.Structure,), {"_fields_": fields})


Slabs = struct((c_void_p, "data"), (c_int, "rows"), (c_bool, "by_lanes"))
SourceMatrix = struct((c_void_p, "codes scales"), (c_int, "rows columns"))
NormedInput = struct((c_void_p, "x gain"), (c_int, "columns"), (c_float, "epsilon"), (Slabs, "result"))
Product = struct(
    *[(c_void_p, "weights"), (c_int, "features strips slabs tokens"), (Slabs, "x")],
    *[(c_void_p, "bias y residual"), (Slabs, "next"), (c_int * 5, "schedule"), (c_void_p, "shares ready")],
    *[(c_void_p, "next_gain next_squares squares"), (c_int, "square_parts columns"), (c_float, "epsilon")],
)
Attention = struct(
    *[(c_void_p, "qkv rotary queries pages sequences tables"), (c_int, "heads kv_heads window")],
    *[(c_float, "scale"), (c_int, "splits"), (c_void_p, "parts"), (Slabs, "y")],
)
BatchSizes = struct((c_int, "sequences rows longest_run longest_context"))
ProductVariant = struct((c_int, "bits tokens strips stage_slabs"))


def address(tensor: Tensor | None) -> int | None:
    return None if tensor is None else tensor.data_ptr()


def fresh(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """Results start as NaN, so that one which is never written shows, but not in a graph that is timed."""
    result = torch.empty(shape, dtype=dtype)
    return result if torch.cuda.is_current_stream_capturing() else result.fill_(math.nan)


def swizzled(slabs: Tensor) -> Tensor:
    """Puts [..., rows, 64] into the order of tiles.cuh, or back."""
    rows, columns = torch.arange(slabs.shape[-2]), torch.arange(SLAB)
    return slabs.gather(-1, (columns ^ (rows[:, None] % 8 * 8)).expand(slabs.shape))


class Activations:
    def __init__(self, tokens: int, columns: int) -> None:
        self.tokens, self.columns = tokens, columns
        shape = (
            math.ceil(columns / SLAB),
            tokens if tokens <= MATVEC_TOKENS else math.ceil(tokens / 8) * 8,
            SLAB,
        )
        self.slabs = fresh(*shape, dtype=torch.bfloat16)
        self.view = Slabs(self.slabs.data_ptr(), shape[1], tokens <= MATVEC_TOKENS)
        # Set while the rows still lack their norm's factor.
        self.squares: Tensor | None = None

    def values(self) -> Tensor:
        if self.view.by_lanes:
            plain = self.slabs.view(-1, self.tokens, 4, 4, 2).transpose(-3, -2).flatten(2) / LANE_FACTOR
        else:
            plain = swizzled(self.slabs)
        return plain.transpose(0, 1).flatten(1)[: self.tokens, : self.columns].float()


@dataclass
class Matrix:
    bits: int
    features: int
    strips: int
    slabs: int
    packed: Tensor


@dataclass
class Batch:
    sequences: Tensor
    tables: Tensor
    pages: Tensor
    sizes: Any


def paged(runs: list[tuple[int, int]], keys: list[Tensor], values: list[Tensor], steps: int = 1) -> Batch:
    """Runs are a position and a number of rows. Earlier keys and values are [positions, heads, size].

    The pages are scattered, and have room for so many steps of those runs, filled with NaN.
    """
    records, pages, rows, first_page = [], [], 0, 0
    for (position, count), *both in zip(runs, keys, values, strict=True):
        room = steps * count + -(position + steps * count) % PAGE
        padded = torch.nn.functional.pad(torch.stack(both), (0, 0, 0, 0, 0, room), value=math.nan)
        pages.append(
            swizzled(
                torch.unflatten(torch.unflatten(padded, 3, (-1, SLAB)), 1, (-1, PAGE)).permute(
                    1, 3, 0, 4, 2, 5
                )
            )
        )
        records.append([rows, count, position, first_page])
        rows, first_page = rows + count, first_page + len(pages[-1])
    order = torch.randperm(first_page)
    sizes = BatchSizes(len(runs), rows, max(count for _, count in runs), max(map(sum, runs)))
    return Batch(
        torch.tensor(records).int(), order.argsort().int(), torch.cat(pages)[order].contiguous(), sizes
    )


class Kernels:
    def __init__(self, path: Path) -> None:
        self.library = ctypes.CDLL(str(path.resolve()))
        self.library.product_variant.restype = ctypes.POINTER(ProductVariant)
        found = itertools.takewhile(bool, map(self.library.product_variant, itertools.count()))
        self.variants = [variant.contents for variant in found]
        # Checks change these two, to reach every variant and every way of sharing the work.
        self.variant = -1
        self.units = torch.cuda.get_device_properties(0).multi_processor_count
        self.shares = torch.empty(self.units * 256 * 128)
        self.ready = torch.zeros(self.units * 16, dtype=torch.int32)

    def call(self, name: str, *arguments: object) -> None:
        self.library.use_device(c_void_p(torch.cuda.current_stream().cuda_stream), self.units)
        if error := getattr(self.library, name)(*arguments):
            raise RuntimeError(f"{name} gave CUDA error {error}")

    def random_matrix(self, bits: int, features: int, columns: int) -> tuple[Matrix, Tensor]:
        """The packed matrix, and its weights in float32."""
        scales = None
        if bits == 4:
            codes = torch.randint(0, 256, (features, columns // 32, 16), dtype=torch.uint8)
            scales = (torch.randn(features, columns // 32, 1) / math.sqrt(21 * columns)).half()
            weights = ((torch.cat([codes & 15, codes >> 4], -1).float() - 8) * scales).flatten(1)
        else:
            codes = (torch.randn(features, columns) / math.sqrt(columns)).bfloat16()
            weights = codes.float()
        strips, slabs = 8 * math.ceil(features / 8 / STRIP), math.ceil(columns / SLAB)
        packed = torch.empty(strips * slabs * STRIP * (36 if bits == 4 else 128), dtype=torch.uint8)
        source = SourceMatrix(codes.data_ptr(), address(scales), features, columns)
        self.call("pack", byref(source), c_void_p(packed.data_ptr()), strips, slabs)
        return Matrix(bits, features, strips, slabs, packed), weights

    def norm(self, x: Tensor, gain: Tensor | None) -> Activations:
        result = Activations(*x.shape)
        given = NormedInput(x.data_ptr(), address(gain), x.shape[1], EPSILON, result.view)
        self.call("run_norm", byref(given), len(x))
        return result

    def product(self, matrix: Matrix, x: Activations, **fields: Any) -> None:
        given = Product(
            matrix.packed.data_ptr(), matrix.features, matrix.strips, matrix.slabs, x.tokens, x.view
        )
        fields |= {"shares": self.shares, "ready": self.ready, "columns": x.columns, "epsilon": EPSILON}
        if x.squares is not None:
            fields |= {"squares": x.squares, "square_parts": x.squares.shape[1]}
        for name, value in fields.items():
            setattr(given, name, value.data_ptr() if isinstance(value, Tensor) else value)
        self.call("run_product", byref(given), matrix.bits, self.variant)

    def linear(self, matrix: Matrix, x: Activations, bias: Tensor | None = None) -> Tensor:
        y = fresh(x.tokens, matrix.features)
        self.product(matrix, x, y=y, bias=bias)
        return y

    def gated(self, matrix: Matrix, x: Activations, bias: Tensor | None = None) -> Activations:
        result = Activations(x.tokens, matrix.features // 2)
        self.product(matrix, x, next=result.view, bias=bias)
        return result

    def add_and_norm(self, matrix: Matrix, x: Activations, stream: Tensor, gain: Tensor) -> Activations:
        """Adds the product to `stream`, and gives the norm of that."""
        if x.tokens > MATVEC_TOKENS:
            self.product(matrix, x, y=stream, residual=stream)
            return self.norm(stream, gain)
        result = Activations(*stream.shape)
        result.squares = fresh(x.tokens, matrix.strips)
        self.product(
            matrix,
            x,
            y=stream,
            residual=stream,
            next=result.view,
            next_gain=gain,
            next_squares=result.squares,
        )
        return result

    def attention(self, qkv: Tensor, rotary: Tensor, batch: Batch, window: int = NO_WINDOW) -> Activations:
        (rows, size), kv_heads = rotary.shape, batch.pages.shape[1]
        heads = qkv.shape[1] // size - 2 * kv_heads
        queries, y = fresh(rows, heads, size, dtype=torch.half), Activations(rows, heads * size)
        parts = fresh(self.units * 128, size + 2)  # there are splits only while each block has a unit
        given = Attention(
            *map(address, [qkv, rotary, queries, batch.pages, batch.sequences, batch.tables]),
            *(heads, kv_heads, window, math.log2(math.e) / math.sqrt(size), 1, address(parts), y.view),
        )
        self.call("run_attention", byref(given), size, byref(batch.sizes))
        return y
