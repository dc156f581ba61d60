"""From what Python programs hold images as to the library's."""

import io
import os
from pathlib import Path
from typing import Any

import numpy as np

from . import _structs
from ._library import InputError


def as_image(image: Any) -> _structs.Image:
    """Takes a file's path or bytes, one of Pillow's images, or an array [height, width, 3] of bytes."""
    if isinstance(image, str | os.PathLike):
        try:
            image = Path(image).read_bytes()
        except OSError as error:
            raise InputError(f"{error}. Give the path of an image file") from None
    elif hasattr(image, "getexif"):
        # Through a file, so that the library treats its transparency and orientation as any other's.
        file, kept = io.BytesIO(), image.mode in ("RGBA", "LA", "P", "L", "I;16")
        (image if kept else image.convert("RGB")).save(file, "PNG", compress_level=0, exif=image.getexif())
        image = file.getvalue()
    if isinstance(image, bytes | bytearray | memoryview):
        return _structs.Image(bytes(image), memoryview(image).nbytes)
    pixels = np.asarray(image)
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3 or pixels.size == 0:
        raise InputError(f"an image is {pixels.dtype}{list(pixels.shape)}. Give uint8[height, width, 3]")
    return _structs.Image(pixels.tobytes(), pixels.nbytes, pixels.shape[1], pixels.shape[0])


def as_images(images: Any) -> Any:
    is_many = isinstance(images, list | tuple) or (isinstance(images, np.ndarray) and images.ndim == 4)
    each = [as_image(image) for image in (images if is_many else [images])]
    return (_structs.Image * len(each))(*each)
