"""Seeded pictures, and the ways in which they are sent."""

import base64
import io

import numpy as np
from PIL import Image, ImageDraw


def noise(width, height, seed=0, channels=3):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (height, width, channels), np.uint8))


def disc(colour):
    picture = Image.new("RGB", (640, 150), "white")
    ImageDraw.Draw(picture).ellipse((255, 10, 385, 140), fill=colour)
    return picture


def saved(picture, kind="PNG", **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def url_part(file, **more):
    url = "data:image/png;base64," + base64.b64encode(file).decode()
    return {"type": "image_url", "image_url": {"url": url, **more}}
