"""Time Ingot, faster-whisper and whisper.cpp in turns with 8-bit weights, after counting their word errors.

All decode English greedily, without timestamps or fallback. Loading the model is left out, and so is a first
clip that warms each of them up.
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

from huggingface_hub import snapshot_download

import speech_peers
from engines import run

SAMPLE_RATE = 16000
ROW = "{:<16} {:>11} {:>8} {:>16} {:>14}"


@dataclass
class Clip:
    path: Path
    transcript: str
    samples: speech_peers.Floats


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
    add("--threads", type=int, default=os.cpu_count(), help="for all")
    add("--rounds", type=int, default=3, help="turns that each side gets")
    add("--folder", type=Path, default=Path(tempfile.gettempdir()) / "ingot-bench", help="for the models")
    options = parser.parse_args()
    if options.rounds < 1 or options.threads < 1:
        parser.error("--rounds and --threads must be at least 1")
    return options


def read_clips(folder: Path) -> list[Clip]:
    listing = folder / "transcripts.tsv"
    if not listing.is_file() or not (lines := listing.read_text().strip().splitlines()):
        sys.exit(f"{listing} is missing or empty. Give each clip a line there: its name, a tab and its text")
    clips = []
    for line in lines:
        name, _, transcript = line.partition("\t")
        if not transcript or not (folder / name).is_file():
            sys.exit(f"{listing}: expected the name of a file there, a tab and its text, but found {line!r}")
        clips.append(Clip(folder / name, transcript, speech_peers.read_audio(folder / name)))
    return clips


def words_of(text: str) -> list[str]:
    return re.findall(r"[\w']+", text.lower())


def word_errors(expected: list[str], heard: list[str]) -> int:
    """The edit distance."""
    costs = list(range(len(heard) + 1))
    for count, word in enumerate(expected, 1):
        previous, costs = costs, [count]
        for index, other in enumerate(heard):
            costs.append(min(previous[index] + (word != other), previous[index + 1] + 1, costs[-1] + 1))
    return costs[-1]


def ingot_side(program: Path, model: Path, threads: int, clips: list[Clip]) -> Side:
    """Its times, unlike the peers', include decoding the audio files."""
    settings = ["--language", "en", "--no-timestamps", "--no-fallback", "--device", "cpu", "--json"]
    paths = [clip.path for clip in [clips[0], *clips]]
    command = [str(word) for word in [program, "transcribe", model, *paths, *settings, "--threads", threads]]

    def once() -> Round:
        result = subprocess.run(command, capture_output=True, text=True)
        seconds = re.findall(r"of audio in ([\d.]+) s", result.stderr)
        if result.returncode != 0 or len(seconds) != len(paths):
            sys.exit(f"{program} did not transcribe and time every clip:\n{result.stderr}")
        texts = [json.loads(line)["text"] for line in result.stdout.splitlines()]
        return Round(texts[1:], sum(map(float, seconds[1:])))

    return once


def peer_side(transcribe: speech_peers.Transcriber, clips: list[Clip]) -> Side:
    transcribe(clips[0].samples)

    def once() -> Round:
        start = time.perf_counter()
        texts = [transcribe(clip.samples) for clip in clips]
        return Round(texts, time.perf_counter() - start)

    return once


def open_sides(options: argparse.Namespace, clips: list[Clip]) -> dict[str, Side]:
    checkpoint = Path(snapshot_download(options.model, allow_patterns=["*.json", "model.safetensors"]))
    options.folder.mkdir(parents=True, exist_ok=True)
    stem = options.folder / options.model.replace("/", "-")
    model = stem.with_name(f"{stem.name}.ingot")
    run(options.ingot, "export", checkpoint, "--quant", "int8", "-o", model)
    sides = {"Ingot": ingot_side(options.ingot, model, options.threads, clips)}
    peers = {"faster-whisper": speech_peers.open_faster_whisper, "whisper.cpp": speech_peers.open_whisper_cpp}
    for name, open_peer in peers.items():
        description, transcribe = open_peer(checkpoint, stem, options.threads)
        print(description, flush=True)
        sides[name] = peer_side(transcribe, clips)
    return sides


def take_turns(sides: dict[str, Side]) -> dict[str, Round]:
    rounds = {}
    for name, side in sides.items():
        time.sleep(0.3)  # a peer's idle threads spin before they sleep
        rounds[name] = side()
    return rounds


def check_words(rounds: dict[str, Round], clips: list[Clip]) -> dict[str, int]:
    """Each side's errors. Exits if Ingot makes more than the faster peer."""
    errors = {
        name: sum(
            word_errors(words_of(clip.transcript), words_of(text))
            for clip, text in zip(clips, each.texts, strict=True)
        )
        for name, each in rounds.items()
    }
    rival = min(rounds.keys() - {"Ingot"}, key=lambda name: rounds[name].seconds)
    if errors["Ingot"] > errors[rival]:
        sys.exit(f"Ingot makes more word errors than {rival}: {errors}")
    return errors


def main() -> None:
    options = parse_arguments()
    clips = read_clips(options.clips)
    sides = open_sides(options, clips)
    rounds = [take_turns(sides)]
    errors = check_words(rounds[0], clips)
    rounds += [take_turns(sides) for _ in range(options.rounds - 1)]

    audio = sum(len(clip.samples) for clip in clips) / SAMPLE_RATE
    words = sum(len(words_of(clip.transcript)) for clip in clips)
    print(f"\n{options.model}: {len(clips)} clips, {audio:.1f} s, {words} words")
    print(f"Median of {options.rounds} rounds, {options.threads} threads")
    print(ROW.format("", "word errors", "seconds", "times real time", "Ingot's ratio"))
    seconds = {name: statistics.median(each[name].seconds for each in rounds) for name in sides}
    for name, taken in seconds.items():
        ratio = f"{taken / seconds['Ingot']:.2f}"
        print(ROW.format(name, errors[name], f"{taken:.2f}", f"{audio / taken:.2f}", ratio))


if __name__ == "__main__":
    main()
