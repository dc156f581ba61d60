"""Runs `ingot transcribe` and reads back the stages on the way to its text."""

import json

import numpy as np
from safetensors.torch import load_file


def write_clip(path, samples):
    """A 16 kHz float32 WAV file."""
    data = np.asarray(samples, np.float32).tobytes()
    fields = np.array([16, 3 | 1 << 16, 16000, 64000, 4 | 32 << 16], np.uint32).tobytes()
    body = b"WAVEfmt " + fields + b"data" + len(data).to_bytes(4, "little") + data
    path.write_bytes(b"RIFF" + len(body).to_bytes(4, "little") + body)
    return path


def transcribe(ingot, model, samples, *flags, device="cpu"):
    """The report, and the stages."""
    clip, dump = write_clip(ingot.folder / "clip.wav", samples), ingot.folder / "stages.safetensors"
    result = ingot.call(
        "transcribe", model, clip, "--format", "json", "--dump", dump, "--device", device, *flags
    )
    return json.loads(result.stdout), {name: stage.clone() for name, stage in load_file(dump).items()}


def distance(ours, expected):
    assert ours.shape == expected.shape
    return (ours - expected.cpu()).abs().max().item()
