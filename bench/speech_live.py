"""Feed `ingot transcribe --stream` in real time, and time each sentence from its end to its text."""

import argparse
import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np

from inputs.recordings import RATE, Clip, align, joined, noise, read_clips, trimmed, words_of

BLOCK = RATE // 50


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("clips", type=Path, help="a folder whose transcripts.tsv has lines of a file's name, a tab and text")
    add("--ingot", type=Path, default="build/ingot", help="the program")
    add("--model", default="openai/whisper-base", help="a speech model")
    add("--pause", type=float, default=1, help="seconds between clips")
    options, flags = parser.parse_known_args()
    clips = [Clip(trimmed(clip.samples), clip.text) for clip in read_clips(options.clips)]
    # The first pause lets the model load.
    recording = joined(
        [noise(3, 3e-4), *(part for clip in clips for part in (clip, noise(options.pause, 3e-4)))]
    )
    samples = np.concatenate([recording.samples, noise(2, 3e-4)])

    command = [options.ingot, "transcribe", options.model, "-", "--stream", *flags]
    subprocess.run(command, input=samples[:RATE].tobytes(), check=True, capture_output=True)
    printed: list[tuple[str, float]] = []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        sound, text, start = process.stdin, process.stdout, time.perf_counter()
        assert sound is not None and text is not None

        def read() -> None:
            while piece := text.read(1 << 16):
                printed.extend((word, time.perf_counter() - start) for word in words_of(piece.decode()))

        reader = threading.Thread(target=read)
        reader.start()
        for end in range(BLOCK, len(samples), BLOCK):
            time.sleep(max(start + end / RATE - time.perf_counter(), 0))
            sound.write(samples[end - BLOCK : end].tobytes())
        sound.close()
        reader.join()

    errors, places = align(recording.words, [word for word, _ in printed])
    delays, count = [], 0
    for utterance in recording.utterances:
        first, count = count, count + len(words_of(utterance.text))
        heard = [places[index] for index in range(first, count) if index in places]
        if not heard:
            sys.exit(f"nothing was printed for: {utterance.text}")
        delays.append(printed[heard[-1]][1] - utterance.end)
    print(f"{errors} errors in {count} words. From the end of a sentence to its last word, in seconds:")
    print(f"median {statistics.median(delays):.2f}, most {max(delays):.2f}, of {len(delays)}")


if __name__ == "__main__":
    main()
