"""Recordings for real speech models, and what any such model must make of them.

INGOT_SPEECH may name a folder of real clips with a transcripts.tsv, to use in place of synthesized ones.
"""

import functools
import os
import re
from pathlib import Path

import numpy as np
import piper
import soxr
from huggingface_hub import hf_hub_download

from inputs.recordings import RATE, Clip, read_clips, start_errors, trimmed
from inputs.synthetic_speech import MEETING

# Piper's voice from the public-domain LJ Speech recordings.
VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


@functools.cache
def voice():
    hf_hub_download(VOICE[0], f"{VOICE[1]}.json")
    return piper.PiperVoice.load(hf_hub_download(*VOICE))


@functools.cache
def say(text):
    """Without its noise, the voice says a text the same way each time."""
    chunks = list(voice().synthesize(text, piper.SynthesisConfig(noise_scale=0, noise_w_scale=0)))
    samples = np.concatenate([chunk.audio_float_array for chunk in chunks])
    return trimmed(soxr.resample(0.5 * samples, chunks[0].sample_rate, RATE))


@functools.cache
def clips():
    if folder := os.environ.get("INGOT_SPEECH"):
        return [Clip(trimmed(clip.samples), clip.text) for clip in read_clips(Path(folder))]
    return [Clip(say(text), text) for text in MEETING[:14]]


def silence(seconds):
    return np.zeros(int(seconds * RATE), "f")


def timed_words(report):
    return [word for segment in report["segments"] for word in segment["words"]]


def share_of_good_starts(recording, report):
    errors = start_errors(recording, [(word["text"], word["start"]) for word in timed_words(report)])
    return np.mean(np.abs(errors) <= 0.2)


def cues_of(text):
    """The start, the end and the lines of each."""

    def seconds(stamp):
        return sum(
            float(part) * unit
            for part, unit in zip(stamp.replace(",", ".").split(":"), (3600, 60, 1), strict=True)
        )

    found = re.findall(r"^(\S+) --> (\S+)\n((?:.+\n)+)", text, re.MULTILINE)
    return [(seconds(start), seconds(end), lines.splitlines()) for start, end, lines in found]


def pcm16(samples):
    return (np.clip(samples, -1, 1) * 32767).round().astype("<i2").tobytes()
