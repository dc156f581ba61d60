"""Time Ingot and its peers in turns with 8-bit weights, after counting their word errors.

Clips are decoded one by one in English, greedily and without timestamps or fallback, beside faster-whisper
and whisper.cpp. With --minutes they are joined into one recording, which Ingot takes with its default
settings, beside faster-whisper with its detector and batching. Loading the model is left out, and so is a
first clip that warms each peer up.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import soundfile
from huggingface_hub import snapshot_download

import speech_peers
from engines import run
from inputs.recordings import RATE, Recording, joined, read_clips, talk, word_errors

ROW = "{:<16} {:>11} {:>8} {:>16} {:>14}"


@dataclass
class Round:
    texts: list[str]
    seconds: float


# Transcribes every clip once.
Side = Callable[[], Round]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("clips", type=Path, help="a folder whose transcripts.tsv has lines of a file's name, a tab and text")
    add("--ingot", type=Path, default="build/ingot", help="the program")
    add("--model", default="openai/whisper-small", help="a Whisper checkpoint on the hub")
    add("--minutes", type=float, default=0, help="of one recording to join the clips into")
    add("--eventful", action="store_true", help="gives that one music, noise, long pauses and faint speech")
    add("--seed", type=int, default=0, help="for its order and its events")
    add("--threads", type=int, default=os.cpu_count(), help="for all")
    add("--rounds", type=int, default=3, help="turns that each side gets")
    add("--folder", type=Path, default=Path(tempfile.gettempdir()) / "ingot-bench", help="for the models")
    options = parser.parse_args()
    if options.rounds < 1 or options.threads < 1:
        parser.error("--rounds and --threads must be at least 1")
    return options


def ingot_side(options: argparse.Namespace, model: Path, recordings: list[Recording]) -> Side:
    """Its times, unlike the peers', include reading the audio files."""
    paths = [options.folder / f"speech-{index}.wav" for index in range(len(recordings))]
    for path, recording in zip(paths, recordings, strict=True):
        soundfile.write(path, recording.samples, RATE, "FLOAT")
    warm_up = [] if options.minutes else paths[:1]
    settings = (
        []
        if options.minutes
        else ["--language", "en", "--no-timestamps", "--no-fallback", "--no-vad", "--batch", "1"]
    )
    words = [options.ingot, "transcribe", model, *warm_up, *paths, *settings, "--device", "cpu", "--json"]
    command = [str(word) for word in [*words, "--threads", options.threads]]

    def once() -> Round:
        result = subprocess.run(command, capture_output=True, text=True)
        seconds = re.findall(r"of audio in ([\d.]+) s", result.stderr)[len(warm_up) :]
        if result.returncode != 0 or len(seconds) != len(paths):
            sys.exit(f"{options.ingot} did not transcribe and time every recording:\n{result.stderr}")
        texts = [json.loads(line)["text"] for line in result.stdout.splitlines()]
        return Round(texts[len(warm_up) :], sum(map(float, seconds)))

    return once


def peer_side(transcribe: speech_peers.Transcriber, recordings: list[Recording]) -> Side:
    transcribe(recordings[0].samples[: 10 * RATE])

    def once() -> Round:
        start = time.perf_counter()
        texts = [transcribe(recording.samples) for recording in recordings]
        return Round(texts, time.perf_counter() - start)

    return once


def open_sides(options: argparse.Namespace, recordings: list[Recording]) -> dict[str, Side]:
    checkpoint = Path(snapshot_download(options.model, allow_patterns=["*.json", "model.safetensors"]))
    options.folder.mkdir(parents=True, exist_ok=True)
    stem = options.folder / options.model.replace("/", "-")
    model = stem.with_name(f"{stem.name}.ingot")
    run(options.ingot, "export", checkpoint, "--quant", "int8", "-o", model)
    sides = {"Ingot": ingot_side(options, model, recordings)}
    peers = {"faster-whisper": speech_peers.open_faster_whisper, "whisper.cpp": speech_peers.open_whisper_cpp}
    if options.minutes:
        peers = {"faster-whisper": speech_peers.open_batched_faster_whisper}
    for name, open_peer in peers.items():
        description, transcribe = open_peer(checkpoint, stem, options.threads)
        print(description, flush=True)
        sides[name] = peer_side(transcribe, recordings)
    return sides


def take_turns(sides: dict[str, Side]) -> dict[str, Round]:
    rounds = {}
    for name, side in sides.items():
        time.sleep(0.3)  # a peer's idle threads spin before they sleep
        rounds[name] = side()
    return rounds


def count_errors(rounds: dict[str, Round], recordings: list[Recording]) -> dict[str, int]:
    return {name: sum(map(word_errors, recordings, each.texts)) for name, each in rounds.items()}


def main() -> None:
    options = parse_arguments()
    clips = read_clips(options.clips)
    recordings = [joined([clip]) for clip in clips]
    if options.minutes:
        recordings = [talk(clips, 60 * options.minutes, options.seed, options.eventful)]
    sides = open_sides(options, recordings)
    rounds = [take_turns(sides)]
    errors = count_errors(rounds[0], recordings)
    rounds += [take_turns(sides) for _ in range(options.rounds - 1)]

    audio = sum(len(recording.samples) for recording in recordings) / RATE
    words = sum(len(recording.words) for recording in recordings)
    print(f"\n{options.model}: {len(clips)} clips, {audio:.1f} s, {words} words")
    print(f"Median of {options.rounds} rounds, {options.threads} threads")
    print(ROW.format("", "word errors", "seconds", "times real time", "Ingot's ratio"))
    seconds = {name: statistics.median(each[name].seconds for each in rounds) for name in sides}
    for name, taken in seconds.items():
        ratio = f"{taken / seconds['Ingot']:.2f}"
        print(ROW.format(name, errors[name], f"{taken:.2f}", f"{audio / taken:.2f}", ratio))
    rival = min(seconds.keys() - {"Ingot"}, key=lambda name: seconds[name])
    if errors["Ingot"] > errors[rival]:
        sys.exit(f"Ingot makes more word errors than {rival}")


if __name__ == "__main__":
    main()
