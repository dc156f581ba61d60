"""Long recordings with known words and times: clips of speech, joined with synthesized music and noise."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import numpy.typing as npt

RATE = 16000
Floats = npt.NDArray[np.float32]


@dataclass(frozen=True)
class Clip:
    samples: Floats
    text: str


@dataclass(frozen=True)
class Utterance:
    start: float
    end: float
    text: str


@dataclass(frozen=True)
class Recording:
    samples: Floats
    utterances: list[Utterance]

    @property
    def words(self) -> list[str]:
        return [word for utterance in self.utterances for word in words_of(utterance.text)]


def read_clips(folder: Path) -> list[Clip]:
    """Its transcripts.tsv has lines of a 16 kHz mono file's name, a tab and its text."""
    import soundfile

    listing = folder / "transcripts.tsv"
    if not listing.is_file() or not (lines := listing.read_text().strip().splitlines()):
        sys.exit(f"{listing} is missing or empty. Give each clip a line there: its name, a tab and its text")
    clips = {}
    for line in lines:
        name, _, text = line.partition("\t")
        if not text or not (folder / name).is_file():
            sys.exit(f"{listing}: expected the name of a file there, a tab and its text, but found {line!r}")
        if text not in clips:
            samples, rate = soundfile.read(folder / name, dtype="float32")
            if rate != RATE or samples.ndim != 1:
                sys.exit(f"{folder / name}: expected 16 kHz mono")
            clips[text] = Clip(samples, text)
    return list(clips.values())


def trimmed(samples: Floats) -> Floats:
    """From its first to its last 10 ms within 24 dB of its loudest, so that it starts with its first word."""
    power = (samples[: len(samples) // 160 * 160].reshape(-1, 160) ** 2).mean(1)
    loud = np.flatnonzero(power > power.max() / 250)
    return samples[160 * loud[0] : 160 * (loud[-1] + 10)]


def music(seconds: float, seed: int = 0) -> Floats:
    """Plucked chords over a drum, about as loud as speech."""
    draw, time = np.random.RandomState(seed), np.arange(RATE) / RATE
    notes = [
        sum(np.sin(2 * np.pi * 440 * 2 ** ((note - 69) / 12) * k * time) / k for k in range(1, 7))
        * np.exp(-4 * time)
        for note in (48, 52, 55, 57, 60, 62, 64, 67, 69, 72)
    ]
    drum = draw.randn(RATE) * np.exp(-40 * time)
    sound = np.zeros(int(seconds * RATE) + RATE)
    for beat, at in enumerate(range(0, int(seconds * RATE), RATE // 4)):
        sound[at : at + RATE] += notes[draw.randint(10)] + notes[draw.randint(10)] + drum * (beat % 2)
    return (0.05 * sound[: int(seconds * RATE)]).astype(np.float32)


def noise(seconds: float, level: float, seed: int = 0) -> Floats:
    return (level * np.random.RandomState(seed).randn(int(seconds * RATE))).astype(np.float32)


def joined(parts: Sequence[Clip | Floats]) -> Recording:
    utterances, at = [], 0
    sounds = [part.samples if isinstance(part, Clip) else part for part in parts]
    for part, sound in zip(parts, sounds, strict=True):
        if isinstance(part, Clip):
            utterances.append(Utterance(at / RATE, (at + len(sound)) / RATE, part.text))
        at += len(sound)
    return Recording(np.concatenate(sounds).astype(np.float32), utterances)


def talk(clips: Sequence[Clip], seconds: float, seed: int = 0, eventful: bool = False) -> Recording:
    """The clips in turn, again and again, with a speaker's pauses between them.

    An eventful one opens with music, has breaks with music, noise or silence, and has speech that is faint,
    or under music or noise.
    """
    draw = np.random.RandomState(seed)
    order = [clips[index] for index in draw.permutation(len(clips))]
    parts: list[Clip | Floats] = [music(35, seed)] if eventful else []
    length, count = sum(len(part) for part in parts if not isinstance(part, Clip)), 0
    while length < seconds * RATE:
        clip, count = order[count % len(order)], count + 1
        voice = trimmed(clip.samples)
        voice = voice * (0.06 / voice.std())
        pause = noise(draw.uniform(0.4, 1), 3e-4, count)
        if eventful:
            span, gap = len(voice) / RATE + 1, draw.uniform(3, 20)
            voice = [voice, voice, 0.1 * voice, voice + 0.3 * music(span, count)[: len(voice)],
                     voice + noise(span, 0.01, count)[: len(voice)]][draw.randint(5)]  # fmt: skip
            pause = [pause, pause, pause, music(gap, count), noise(gap, 0.01, count), noise(gap, 0)][
                draw.randint(6)
            ]
        parts += [Clip(voice, clip.text), pause]
        length += len(voice) + len(pause)
    return joined(parts)


def words_of(text: str) -> list[str]:
    return re.findall(r"[\w']+", text.lower())


def align(expected: Sequence[str], heard: Sequence[str]) -> tuple[int, dict[int, int]]:
    """The edit distance, and for each expected word that was not dropped, the heard one in its place."""
    steps, others = np.arange(len(heard) + 1), np.array(heard, dtype=object)
    costs = [steps]
    for count, word in enumerate(expected, 1):
        row = np.concatenate([[count], np.minimum(costs[-1][:-1] + (others != word), costs[-1][1:] + 1)])
        costs.append(np.minimum.accumulate(row - steps) + steps)
    places, row_at, column = {}, len(expected), len(heard)
    while row_at > 0 and column > 0:
        cost = costs[row_at][column]
        if cost == costs[row_at - 1][column - 1] + (expected[row_at - 1] != heard[column - 1]):
            row_at, column = row_at - 1, column - 1
            places[row_at] = column
        elif cost == costs[row_at - 1][column] + 1:
            row_at -= 1
        else:
            column -= 1
    return int(costs[-1][-1]), places


def word_errors(recording: Recording, text: str) -> int:
    return align(recording.words, words_of(text))[0]


def start_errors(recording: Recording, words: Sequence[tuple[str, float]]) -> list[float]:
    """How late each utterance's first word starts among these timed words: infinitely, if it is missing."""
    heard = [(word, start) for text, start in words for word in words_of(text)]
    places = align(recording.words, [word for word, _ in heard])[1]
    errors, first = [], 0
    for utterance in recording.utterances:
        errors.append(heard[places[first]][1] - utterance.start if first in places else np.inf)
        first += len(words_of(utterance.text))
    return errors
