"""Speech from eSpeak NG, so that tests of real models need no recordings."""

import ctypes
import functools

import espeakng_loader
import numpy as np
import soxr

RATE = 16000
SYNCHRONOUS = 2
UTF8 = 1
WORDS_A_MINUTE = 1

Callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_short), ctypes.c_int, ctypes.c_void_p)


@functools.cache
def engine():
    library = ctypes.CDLL(espeakng_loader.get_library_path())
    rate = library.espeak_Initialize(SYNCHRONOUS, 0, espeakng_loader.get_data_path().encode(), 0)
    assert rate > 0
    return library, rate


@functools.cache
def speak(text, voice="en-us"):
    """Float32 samples at 16 kHz, which callers must leave as they are."""
    library, rate = engine()
    samples = []

    @Callback
    def collect(chunk, count, _events):
        samples.extend(chunk[:count] if count else [])
        return 0

    library.espeak_SetSynthCallback(collect)
    assert library.espeak_SetVoiceByName(voice.encode()) == 0
    library.espeak_SetParameter(WORDS_A_MINUTE, 140, 0)
    encoded = text.encode()
    assert library.espeak_Synth(encoded, ctypes.c_size_t(len(encoded) + 1), 0, 0, 0, UTF8, None, None) == 0
    return soxr.resample(np.float32(samples) / 32768, rate, RATE)
