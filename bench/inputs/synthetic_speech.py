"""Speech from eSpeak NG, so that tests and benchmarks of real models need no recordings."""

import ctypes
import functools
from typing import Any

import espeakng_loader
import numpy as np
import soxr

from inputs.recordings import RATE, Clip, Floats

SYNCHRONOUS = 2
UTF8 = 1
WORDS_A_MINUTE = 1
MEETING = [
    "Good morning everyone, and thank you for coming at such short notice.",
    "The first thing on the list is the new office near the station.",
    "We looked at three buildings last week, but only one of them had enough light.",
    "I spoke to the owner on Friday and she seemed happy with our offer.",
    "Does anybody know when the kitchen will be ready?",
    "The painters promised to finish before the end of the month.",
    "My main worry is that the trains do not run late in the evening.",
    "We could ask the city whether they plan to add another bus.",
    "That sounds like a good idea to me.",
    "Let us move on to the results from the spring.",
    "Sales were better than we expected in the north, although the south was rather quiet.",
    "Most customers found us through a friend or a neighbor.",
    "Several of them wrote to say that the parcels arrived damaged.",
    "We have since changed the boxes and hired a different driver.",
    "Nobody has complained about it since then.",
    "I would like to thank the whole team for working through the weekend.",
    "Next we need to talk about the budget for the coming year.",
    "The price of paper keeps rising, and so does the cost of heating.",
    "Perhaps we should print fewer copies and send the rest by mail.",
    "Our older readers would certainly miss the magazine.",
    "Could you find out how many of them actually open it?",
    "I will bring the figures to our next meeting.",
    "There is also the question of the summer party.",
    "Last time it rained all afternoon and the band never showed up.",
]

Callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_short), ctypes.c_int, ctypes.c_void_p)


@functools.cache
def engine() -> tuple[ctypes.CDLL, int]:
    library = ctypes.CDLL(espeakng_loader.get_library_path())
    rate = library.espeak_Initialize(SYNCHRONOUS, 0, espeakng_loader.get_data_path().encode(), 0)
    assert rate > 0
    return library, rate


@functools.cache
def speak(text: str, voice: str = "en-us") -> Floats:
    """Float32 samples at 16 kHz, which callers must leave as they are."""
    library, rate = engine()
    samples: list[int] = []

    def collect(chunk: Any, count: int, _events: object) -> int:
        samples.extend(chunk[:count] if count else [])
        return 0

    callback = Callback(collect)
    library.espeak_SetSynthCallback(callback)
    assert library.espeak_SetVoiceByName(voice.encode()) == 0
    library.espeak_SetParameter(WORDS_A_MINUTE, 140, 0)
    encoded = text.encode()
    assert library.espeak_Synth(encoded, ctypes.c_size_t(len(encoded) + 1), 0, 0, 0, UTF8, None, None) == 0
    return np.asarray(soxr.resample(np.array(samples, np.float32) / 32768, rate, RATE), np.float32)


def meeting() -> list[Clip]:
    return [Clip(speak(sentence), sentence) for sentence in MEETING]
