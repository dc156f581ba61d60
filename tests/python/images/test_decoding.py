"""Image files as people save them, and resizing, against Pillow."""

import io
import random
import struct
import subprocess
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from pictures import noise, saved
from program import PROGRAM

PICTURE, CLEAR = noise(37, 23), noise(37, 23, channels=4)


@pytest.fixture
def probe(tmp_path):
    def call(file, *resizing):
        (tmp_path / "picture").write_bytes(file)
        command = [PROGRAM.parent / "tests/image_probe", tmp_path / "picture", *map(str, resizing)]
        result = subprocess.run(command, capture_output=True, timeout=20)
        assert result.returncode in (0, 2), result.stderr
        return (
            result.stderr.decode() if result.returncode else np.asarray(Image.open(io.BytesIO(result.stdout)))
        )

    return call


def as_shown(file):
    picture = ImageOps.exif_transpose(Image.open(io.BytesIO(file))).convert("RGBA")
    return np.asarray(Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB"))


def chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def png(width, height, depth, kind, rows, interlaced=False, after=b""):
    header = struct.pack(">IIBBBBB", width, height, depth, kind, 0, 0, interlaced)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", data) + after + chunk(b"IEND", b"")


def turned(orientation, order="<"):
    exif = Image.Exif()
    exif.endian, exif[0x10F], exif[0x112] = order, "A camera", orientation
    return exif


FILES = {
    "jpeg": saved(PICTURE, "JPEG"),
    "jpeg_444": saved(PICTURE, "JPEG", subsampling=0),
    "jpeg_progressive": saved(PICTURE, "JPEG", progressive=True),
    "jpeg_grey": saved(PICTURE.convert("L"), "JPEG"),
    "jpeg_cmyk": saved(Image.frombytes("CMYK", CLEAR.size, CLEAR.tobytes()), "JPEG"),
    "jpeg_rgb": saved(PICTURE, "JPEG", keep_rgb=True),
    "jpeg_with_more_after_it": saved(PICTURE, "JPEG") + b"a phone's video",
    "jpeg_with_a_second_picture": saved(PICTURE, "MPO", save_all=True, append_images=[noise(9, 9)]),
    "png": saved(PICTURE),
    "png_grey": saved(PICTURE.convert("L")),
    "png_bits": saved(PICTURE.convert("1")),
    "png_palette": saved(PICTURE.quantize(11)),
    "png_palette_clear": saved(PICTURE.quantize(11), transparency=bytes(range(0, 250, 25))),
    "png_one_colour_clear": saved(PICTURE, transparency=PICTURE.getpixel((1, 1))),
    "png_clear": saved(CLEAR),
    "png_grey_clear": saved(CLEAR.convert("LA")),
    "png_turned_at_its_end": png(
        37, 23, 8, 2, np.asarray(PICTURE), after=chunk(b"eXIf", turned(6).tobytes()[6:])
    ),
    "webp": saved(PICTURE, "WEBP"),
    "webp_lossless": saved(PICTURE, "WEBP", lossless=True),
    "webp_clear": saved(CLEAR, "WEBP"),
    "webp_animated": saved(PICTURE, "WEBP", save_all=True, append_images=[noise(37, 23, 1)]),
    **{f"jpeg_turned_{way}": saved(PICTURE, "JPEG", exif=turned(way, "<>"[way % 2])) for way in range(10)},
    **{f"{kind}_turned": saved(PICTURE, kind, exif=turned(8)) for kind in ("png", "webp")},
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_gives_what_a_viewer_shows(probe, name):
    np.testing.assert_array_equal(probe(FILES[name]), as_shown(FILES[name]))


def test_sixteen_bits_and_interlacing(probe):
    pixels = np.asarray(PICTURE)
    deep = (pixels.astype(np.uint16) * 257).astype(">u2")
    np.testing.assert_array_equal(probe(png(37, 23, 16, 2, deep)), pixels)
    np.testing.assert_array_equal(probe(png(37, 23, 16, 0, deep[..., 0])), pixels[..., [0, 0, 0]])
    passes = [
        (0, 0, 8, 8),
        (0, 4, 8, 8),
        (4, 0, 8, 4),
        (0, 2, 4, 4),
        (2, 0, 4, 2),
        (0, 1, 2, 2),
        (1, 0, 2, 1),
    ]
    rows = [row for y, x, down, across in passes for row in pixels[y::down, x::across]]
    np.testing.assert_array_equal(probe(png(37, 23, 8, 2, rows, interlaced=True)), pixels)


def test_resizing_gives_pillows_bytes(probe):
    draw = random.Random(0)
    sizes = [[draw.choice([1, 64, draw.randint(1, 300)]) for _ in range(4)] for _ in range(60)]
    for index, (width, height, *size) in enumerate([*sizes, [2, 700, 40, 50]]):
        picture, way = noise(width, height, index), index % 3 + 1
        np.testing.assert_array_equal(probe(saved(picture), *size, way), picture.resize(size, way))


def test_what_cannot_be_read_is_named(probe):
    for name in ("jpeg", "jpeg_progressive", "png", "webp"):
        assert "Save or download it again" in probe(FILES[name][: len(FILES[name]) * 3 // 4])
    for kind in ("GIF", "BMP", "TIFF", "PDF"):
        assert f"is {kind}" in probe(saved(PICTURE, kind))
    assert "is HEIC" in probe(b"\0\0\0\x18ftypheic")
    assert "is empty" in probe(b"")
    assert "no image" in probe(b"Hello")


def test_too_many_pixels_are_refused_from_the_header(probe):
    jpeg = FILES["jpeg"].replace(struct.pack(">BHH", 8, 23, 37), struct.pack(">BHH", 8, 60000, 60000))
    for file in (png(11000, 11000, 8, 2, []), jpeg):
        assert "the limit is 120 million" in probe(file)


def test_a_damaged_file_gives_pixels_or_a_refusal(probe):
    draw, outcomes = random.Random(0), set()
    for name in FILES:
        for _ in range(3):
            file = bytearray(FILES[name])
            file[draw.randrange(min(len(file), 300))] ^= 1 << draw.randrange(8)
            outcomes.add(type(probe(file)))
    assert outcomes == {str, np.ndarray}
