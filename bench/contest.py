"""Ingot and llama.cpp on the same random weights, timed in turns after a check of Ingot's logits."""

import argparse
import contextlib
import functools
import os
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from engines import Case, CpuPeer, GpuPeer, Ingot, run
from inputs import random_gguf

# Ours, and llama.cpp's name for the same numbers.
FORMATS = {"int4": "Q4_0", "bf16": "BF16", "int8": "Q8_0", "q4_k_m": "Q4_K_M", "q6_k": "Q6_K"}
# Both sides round activations to 8 bits, each in its own way. That alone puts llama.cpp 0.04 away from
# float32 on the 1b shape. Unrelated logits are 1.4 apart.
MAX_RELATIVE_ERROR = 0.1
# Each length takes other kernels. The last is for GPUs.
CHECKED_LENGTHS = [1, 4, 64, 300]
# llama.cpp's first five prefills on a GPU run at a third of the later speed.
GPU_REPEATS = {"prefill": 25, "decode": 5}


@dataclass(frozen=True)
class Figures:
    """Two rates, of which the larger is the better."""

    ours: float
    theirs: float
    peer: str = "llama.cpp"
    unit: str = "tokens/s"
    share: float | None = None  # of the hardware's limit

    def row(self) -> str:
        share = "" if self.share is None else f"{self.share:.0%}"
        return f"{self.ours / self.theirs:>6.2f} {self.ours:>10.1f} {self.theirs:>10.1f} {share:>6}"


HEADING = f"{'ratio':>6} {'Ingot':>10} {'peer':>10} {'limit':>6}"


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    add("--ingot", type=Path, default="build/ingot", help="the program")
    add(
        "--llama-bench",
        type=Path,
        default="llama-bench",
        help="the GPU peer, with llama.cpp's other programs beside it",
    )
    add("--device", choices=["cpu", "vulkan", "cuda"], default="cpu", help="where both run")
    add("--threads", type=int, default=cores, help="for both")
    add("--rounds", type=int, default=1, help="turns that each side gets")
    add("--peak", type=float, help="the device's TFLOP/s, to tell a prefill's share of them")
    add("--folder", type=Path, default=Path(tempfile.gettempdir()) / "ingot-bench", help="for the models")


class Contest:
    def __init__(self, options: argparse.Namespace) -> None:
        if options.rounds < 1 or options.threads < 1:
            sys.exit("--rounds and --threads must be at least 1")
        self.options, self.device, self.on_cpu = options, str(options.device), options.device == "cpu"
        self.ingot = Ingot(options.ingot, options.threads)
        self.descriptions: set[str] = set()
        self._checked: dict[tuple[str, str], Path] = {}
        options.folder.mkdir(parents=True, exist_ok=True)

    @functools.cached_property
    def bandwidth(self) -> float:
        return float(self.ingot.bench(self.device, "--limits")["bytes_per_second"])

    def gguf(self, shape: str, weights: str) -> Path:
        path = Path(self.options.folder) / f"random-{shape}{'' if weights == 'int4' else '-' + weights}.gguf"
        if path.exists():
            return path
        if weights == "int4":
            random_gguf.write(random_gguf.SHAPES[shape], path)
            return path
        pure = [] if weights == "q4_k_m" else ["--pure"]
        partial, program = path.with_suffix(".partial"), self.options.llama_bench.with_name("llama-quantize")
        run(program, "--allow-requantize", *pure, self.gguf(shape, "int4"), partial, FORMATS[weights])
        return partial.replace(path)

    def peer(self, shape: str, weights: str) -> CpuPeer | GpuPeer:
        gguf, threads = self.gguf(shape, weights), self.options.threads
        return CpuPeer(gguf, threads) if self.on_cpu else GpuPeer(self.options.llama_bench, gguf, threads)

    def model(self, shape: str, weights: str) -> Path:
        """Exits if its logits are wrong, since their speed would mean nothing."""
        if (shape, weights) in self._checked:
            return self._checked[shape, weights]
        model, errors = self.ingot.export(self.gguf(shape, weights)), []
        tokens = list(range(1, 1 + CHECKED_LENGTHS[-2 if self.on_cpu else -1]))
        with contextlib.closing(self.peer(shape, weights)) as peer:
            expected = (
                peer.logits(tokens) if isinstance(peer, CpuPeer) else self.ingot.logits(model, "cpu", tokens)
            )
        for length in (length for length in CHECKED_LENGTHS if length <= len(tokens)):
            found = self.ingot.logits(model, self.device, tokens[:length])
            rows = np.linalg.norm(found - expected[:length], axis=1) / np.linalg.norm(
                expected[:length], axis=1
            )
            # Among random experts, rounding sends a few tokens to others.
            errors.append(
                float(np.median(rows) if random_gguf.SHAPES[shape].experts else np.sqrt(np.mean(rows**2)))
            )
            if not errors[-1] <= MAX_RELATIVE_ERROR:
                sys.exit(f"{model}: the logits of {length} tokens are off by {errors[-1]:.3f}")
        against = "llama.cpp" if self.on_cpu else "Ingot on the CPU"
        print(f"{shape} {weights}: logits within {max(errors):.4f} of {against}", flush=True)
        return self._checked.setdefault((shape, weights), model)

    def repeats(self, case: Case) -> int:
        is_long = case.depth + case.tokens > 2048 or case.sequences > 1
        return 1 if self.on_cpu else 3 if is_long else GPU_REPEATS[case.phase]

    def measure(self, shape: str, weights: str, case: Case) -> Figures:
        model, repeat = self.model(shape, weights), self.repeats(case)
        reports, peer_rounds = [], []
        with contextlib.closing(self.peer(shape, weights)) as peer, peer.timers(case, repeat) as timers:
            for _ in range(self.options.rounds):
                time.sleep(0.3 if self.on_cpu else 0)  # the CPU peer's idle threads spin for 0.2 s
                reports.append(self.ingot.time(model, self.device, case, repeat))
                peer_rounds.append([timer() for timer in timers])
        self.descriptions |= {f"Ingot on {reports[0]['device']}", peer.description} - {"llama.cpp"}
        ours = statistics.median(report[f"{case.phase}_tokens_per_second"] for report in reports)
        theirs = max(statistics.median(setting) for setting in zip(*peer_rounds, strict=True))
        shares = (
            [ours * reports[0]["decode_bytes_per_token"] / self.bandwidth] if case.phase == "decode" else []
        )
        if self.options.peak:
            shares.append(ours * operations(random_gguf.SHAPES[shape], case) / self.options.peak / 1e12)
        return Figures(ours, theirs, share=max(shares, default=None))


def operations(shape: random_gguf.Shape, case: Case) -> float:
    """For one token, with a multiply-add as two."""
    projections = shape.width * 2 * (shape.heads + shape.kv_heads) * shape.head_size
    attention = 2 * shape.heads * shape.head_size * (case.depth + case.tokens / 2)
    feed_forward = 3 * shape.width * shape.feed_forward * shape.chosen
    head = shape.width * shape.vocabulary * (case.phase == "decode")
    return 2 * (shape.layers * (projections + feed_forward + attention) + head)
