"""Between NumPy's arrays and the library's tensors, samples and ids."""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _structs
from ._library import InputError

BF16 = 3
TYPE_NAMES = {1: "f4", 2: "f2", 4: "f8", 5: "i8", 6: "i4", 7: "i2", 8: "i1", 9: "u1", 10: "?", 11: "c8"}
TYPES = {np.dtype(name): code for code, name in TYPE_NAMES.items()}


def tensors_of(arrays: Sequence[NDArray[Any]]) -> Any:
    """The arrays must be in C's order, and outlive the result."""
    tensors = (_structs.Tensor * len(arrays))()
    for tensor, array in zip(tensors, arrays, strict=True):
        if array.dtype not in TYPES:
            raise InputError(
                f"an input has the type {array.dtype}. Convert it to one of {', '.join(map(str, TYPES))}"
            )
        tensor.type, tensor.rank = TYPES[array.dtype], array.ndim
        tensor.shape = (ctypes.c_int64 * array.ndim)(*array.shape)
        tensor.data, tensor.bytes = array.ctypes.data, array.nbytes
    return tensors


def read_tensor(tensor: Any) -> NDArray[Any]:
    """NumPy has no bfloat16, so that becomes float32."""
    array = np.empty(tensor.shape[: tensor.rank], "u2" if tensor.type == BF16 else TYPE_NAMES[tensor.type])
    ctypes.memmove(array.ctypes.data, tensor.data, tensor.bytes)
    if tensor.type != BF16:
        return array
    widened = array.astype(np.uint32)
    widened <<= 16
    return widened.view(np.float32)


def read_outputs(outputs: Any) -> list[NDArray[Any]]:
    return [read_tensor(tensor) for tensor in outputs.tensors[: outputs.count]]


def read_embeddings(embeddings: Any) -> NDArray[np.float32]:
    rows = np.empty((embeddings.count, embeddings.dimensions), np.float32)
    ctypes.memmove(rows.ctypes.data, embeddings.values, rows.nbytes)
    return rows


def as_samples(sound: ArrayLike) -> NDArray[np.float32]:
    samples = np.asarray(sound)
    if samples.ndim != 1 or samples.dtype.kind != "f":
        raise InputError(
            f"the samples are {samples.dtype}{list(samples.shape)}. Give one row of floats from -1 to 1"
        )
    return np.ascontiguousarray(samples, np.float32)


def as_ids(tokens: ArrayLike) -> NDArray[np.int32]:
    given = np.asarray(tokens)
    is_whole = given.ndim == 1 and (given.dtype.kind in "iu" or given.size == 0)
    if not is_whole or (given != given.astype(np.int32)).any():
        raise InputError(
            "the prompt is not understood. Give text, a list of messages, or one row of token ids"
        )
    return np.ascontiguousarray(given, np.int32)
