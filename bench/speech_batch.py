"""Time a long recording through Whisper with seeded weights, beside transformers with many windows at once.

Ingot starts from a WAV file and transformers from samples, and both write the same number of tokens for each
window. Ingot also finds the speech and cuts at pauses, so it has a few more windows. Loading is left out, and
each side is warmed up.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import wave
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from engines import run
from inputs import seeded_whisper
from inputs.recordings import RATE, Floats, talk

WINDOW = 30 * RATE
# Of a logit. A GPU rounds activations to f16, and 8-bit weights round them further.
TOLERANCES = {"f32": 0.01, "f16": 0.05, "int8": 0.3}


@dataclass(frozen=True)
class Times:
    first: float  # while plans are still being made
    warm: float
    finding: float  # the detector alone, on as much silence
    windows: int


def write_wav(path: Path, samples: Floats) -> None:
    with wave.open(str(path), "wb") as wav:
        wav.setparams((1, 2, RATE, 0, "NONE", ""))
        wav.writeframes((samples * 32768).round().astype("<i2").tobytes())


def speech_of(path: Path | None, seconds: float) -> Floats:
    """The file again and again, or synthesized sentences. The samples are ones that 16 bits can hold."""
    if path is None:
        from inputs.synthetic_speech import meeting

        samples = (np.clip(talk(meeting(), min(seconds, 120)).samples, -1, 0.999) * 32768).round()
    else:
        with wave.open(str(path)) as wav:
            if wav.getparams()[:3] != (1, 2, RATE):
                sys.exit(f"{path}: expected 16-bit mono WAV at 16 kHz")
            samples = np.frombuffer(wav.readframes(wav.getnframes()), "<i2")
    return np.resize(samples / 32768, int(seconds * RATE)).astype(np.float32)


class SeededWhisper:
    def __init__(self, options: argparse.Namespace, size: str, quant: str, on_gpu: bool) -> None:
        self.options, self.quant = options, quant
        self.where = seeded_whisper.WHERE if on_gpu else "cpu"
        self.model = seeded_whisper.seeded_model(size, self.where).half()
        self.file = options.folder / f"seeded-whisper-{size}-{quant}.ingot"
        options.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=options.folder) as checkpoint:
            self.model.save_pretrained(checkpoint)
            run(options.ingot, "export", checkpoint, "--quant", quant, "-o", self.file)
        if self.where == "cpu":
            self.model.float()
        self.front: Any = transformers.WhisperFeatureExtractor(feature_size=self.model.config.num_mel_bins)

    def features(self, windows: list[Floats]) -> torch.Tensor:
        found = self.front(windows, sampling_rate=RATE, return_tensors="pt", device=self.where).input_features
        return torch.as_tensor(found).to(self.where, self.model.dtype)

    def transformers_seconds(self, samples: Floats, tokens: int, batch: int) -> float:
        windows = [samples[at : at + WINDOW] for at in range(0, len(samples), WINDOW)]

        def once() -> float:
            start = time.perf_counter()
            for at in range(0, len(windows), batch):
                seeded_whisper.greedy_tokens(self.model, self.features(windows[at : at + batch]), tokens)
            return time.perf_counter() - start

        return min(once() for _ in range(1 if self.where == "cpu" else 3))

    def transcribe(
        self, device: str, tokens: int, recordings: list[Floats], *more: str
    ) -> list[tuple[float, Any]]:
        """The seconds and the report of each, from one process."""
        flags = [
            "--language",
            "en",
            "--no-timestamps",
            "--no-fallback",
            "--json",
            "-n",
            tokens,
            "--device",
            device,
        ]
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, f"{id(samples)}.wav") for samples in recordings]
            for path, samples in dict(zip(paths, recordings, strict=True)).items():
                write_wav(path, samples)
            command = [
                self.options.ingot,
                "transcribe",
                self.file,
                *paths,
                *flags,
                *more,
                "--threads",
                self.options.threads,
            ]
            result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
        seconds = re.findall(r"of audio in ([\d.]+) s", result.stderr)
        if result.returncode != 0 or len(seconds) != len(paths):
            sys.exit(f"Ingot did not transcribe and time every recording:\n{result.stderr}")
        return list(zip(map(float, seconds), map(json.loads, result.stdout.splitlines()), strict=True))

    def check(self, device: str, samples: Floats, tokens: int) -> None:
        """Exits unless clips that share a batch get transformers' tokens, or ones tied with them."""
        clips = [samples[index * RATE : (index + 8) * RATE] for index in range(3)]
        for clip, (_, report) in zip(clips, self.transcribe(device, tokens, clips), strict=True):
            ids = torch.tensor(
                [seeded_whisper.prompt_of(self.model) + report["tokens"][:-1]], device=self.where
            )
            with torch.no_grad():
                logits = self.model(self.features([clip]), decoder_input_ids=ids).logits[0].cpu()
            shortfall = seeded_whisper.shortfall_of(self.model, logits, report["tokens"])
            if len(report["tokens"]) != tokens or not shortfall <= TOLERANCES[self.quant]:
                sys.exit(f"on {device}, a token lies {shortfall:.3f} below transformers' choice")

    def ingot_times(self, device: str, samples: Floats, tokens: int) -> Times:
        self.check(device, samples, tokens)
        recordings = [samples] * (1 if device == "cpu" else 3)
        *timed, (finding, _) = self.transcribe(device, tokens, [*recordings, 0 * samples], "--jobs", "1")
        report = timed[-1][1]
        windows = len(report["segments"])
        if len(report["tokens"]) != windows * tokens or windows * WINDOW < 0.95 * len(samples):
            sys.exit(
                f"on {device}, {windows} windows with {len(report['tokens'])} tokens do not cover the speech"
            )
        return Times(timed[0][0], min(seconds for seconds, _ in timed), finding, windows)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--ingot", type=Path, default="build/ingot", help="the program")
    add("--devices", default="cuda,vulkan", help="for Ingot; transformers runs on CUDA unless this is cpu")
    add("--size", choices=seeded_whisper.SIZES, default="turbo", help="of Whisper")
    add("--quant", choices=TOLERANCES, default="f16", help="of Ingot's weights")
    add("--minutes", type=float, default=30, help="of speech")
    add("--tokens", type=int, default=100, help="for each window")
    add("--batch", type=int, default=64, help="for transformers")
    add("--speech", type=Path, help="a WAV file to repeat, in place of synthesized speech")
    add("--threads", type=int, default=os.cpu_count(), help="for both")
    add("--folder", type=Path, default=Path(tempfile.gettempdir()) / "ingot-bench", help="for the model")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)

    seconds = 60 * options.minutes
    samples = speech_of(options.speech, seconds)
    whisper = SeededWhisper(options, options.size, options.quant, options.devices != "cpu")
    theirs = whisper.transformers_seconds(samples, options.tokens, options.batch)
    print(
        f"transformers on {whisper.where}: {theirs:.3f} s, {seconds / theirs:.0f} times real time", flush=True
    )
    for device in options.devices.split(","):
        ours = whisper.ingot_times(device, samples, options.tokens)
        print(
            f"Ingot on {device}: {ours.warm:.3f} s for {ours.windows} windows, "
            f"{seconds / ours.warm:.0f} times real time, ratio {theirs / ours.warm:.2f}; "
            f"the first time {ours.first:.3f} s; the detector alone {ours.finding:.3f} s",
            flush=True,
        )
    whisper.file.unlink()


if __name__ == "__main__":
    main()
