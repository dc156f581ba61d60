"""Speaks a text into a WAV file with eSpeak NG. Usage: speak.py TEXT FILE"""

import ctypes
import sys
import wave

import espeakng_loader

SYNCHRONOUS = 2
UTF8 = 1
WORDS_A_MINUTE = 1
SAMPLE_BYTES = 2

Callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)


def main(text: str, path: str) -> None:
    library = ctypes.CDLL(espeakng_loader.get_library_path())
    rate = library.espeak_Initialize(SYNCHRONOUS, 0, espeakng_loader.get_data_path().encode(), 0)
    with wave.open(path, "wb") as file:
        file.setparams((1, SAMPLE_BYTES, rate, 0, "NONE", ""))

        def write(samples: int, count: int, _events: int) -> int:
            if count:
                file.writeframes(ctypes.string_at(samples, count * SAMPLE_BYTES))
            return 0

        callback = Callback(write)
        library.espeak_SetSynthCallback(callback)
        library.espeak_SetVoiceByName(b"en-us")
        library.espeak_SetParameter(WORDS_A_MINUTE, 140, 0)
        encoded = text.encode()
        if library.espeak_Synth(encoded, ctypes.c_size_t(len(encoded) + 1), 0, 0, 0, UTF8, None, None) != 0:
            sys.exit("eSpeak NG could not speak the text")


if __name__ == "__main__":
    main(*sys.argv[1:])
