"""Time Ingot and llama.cpp in turns on the same Q4_0 weights, after checking Ingot's logits.

It needs only numpy and engines.py and random_gguf.py beside it, and for --device cpu llama-cpp-python.
"""

import argparse
import contextlib
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import random_gguf
from engines import Case, CpuPeer, GpuPeer, Ingot, Logits

# Both sides round activations to 8 bits, each in its own way. That alone puts llama.cpp 0.04 away from
# float32 on the 1b shape. Unrelated logits are 1.4 apart.
MAX_RELATIVE_ERROR = 0.1
# One token takes the decode kernels and many take the prefill kernels.
CHECKED_PROMPTS = [[1], list(range(1, 65))]
# llama.cpp's first five prefills on a GPU run at a third of the later speed.
GPU_REPEATS = {"prefill": 25, "decode": 5}
ROW = "{:<6} {:<8} {:>6} {:>6} {:>10} {:>10} {:>6} {:>10}"


def numbers(text: str) -> list[int]:
    return [int(part) for part in text.split(",")]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    add("--ingot", type=Path, default="build/ingot", help="the program")
    add("--llama-bench", type=Path, default="llama-bench", help="the GPU peer")
    add("--device", choices=["cpu", "vulkan"], default="cpu", help="where both run")
    add("--threads", type=int, default=cores, help="for both")
    add("--shapes", type=lambda text: text.split(","), default="1b", help=",".join(random_gguf.SHAPES))
    add("--prefill", type=numbers, default="512", help="prompt sizes, with commas; 0 for none")
    add("--decode", type=numbers, default="128", help="numbers of tokens to generate; 0 for none")
    add("--depths", type=numbers, default="0", help="numbers of tokens already in the context")
    add("--rounds", type=int, default=3, help="turns that each side gets")
    add("--folder", type=Path, default=Path(tempfile.gettempdir()) / "ingot-bench", help="for the models")
    options = parser.parse_args()
    if unknown := set(options.shapes) - set(random_gguf.SHAPES):
        parser.error(f"unknown shape {unknown.pop()}; choose from {', '.join(random_gguf.SHAPES)}")
    if options.rounds < 1 or options.threads < 1:
        parser.error("--rounds and --threads must be at least 1")
    return options


def check_logits(ours: Callable[[list[int]], Logits], reference: Callable[[list[int]], Logits]) -> float:
    """The largest relative L2 error. Exits if it is too large, since a wrong result's speed means nothing."""
    errors = []
    for prompt in CHECKED_PROMPTS:
        expected = reference(prompt)
        errors.append(float(np.linalg.norm(ours(prompt) - expected) / np.linalg.norm(expected)))
        if not errors[-1] <= MAX_RELATIVE_ERROR:
            sys.exit(
                f"The logits of {len(prompt)} tokens are off by {errors[-1]:.3f}, over {MAX_RELATIVE_ERROR}"
            )
    return max(errors)


def compare_shape(shape: str, options: argparse.Namespace, ingot: Ingot, bandwidth: float) -> None:
    gguf = options.folder / f"random-{shape}.gguf"
    if not gguf.exists():
        random_gguf.write(random_gguf.SHAPES[shape], gguf)
    model = ingot.export(gguf)
    on_cpu = options.device == "cpu"
    peer = CpuPeer(gguf, options.threads) if on_cpu else GpuPeer(options.llama_bench, gguf, options.threads)

    def reference(tokens: list[int]) -> Logits:
        return peer.logits(tokens) if isinstance(peer, CpuPeer) else ingot.logits(model, "cpu", tokens)

    error = check_logits(lambda tokens: ingot.logits(model, options.device, tokens), reference)
    print(f"\n{shape}: logits within {error:.4f} of {'llama.cpp' if on_cpu else 'Ingot on the CPU'}")
    print(
        ROW.format("shape", "phase", "tokens", "depth", "Ingot", "llama.cpp", "ratio", "bandwidth"),
        flush=True,
    )
    sizes = [("prefill", size) for size in options.prefill] + [("decode", size) for size in options.decode]
    cases = [Case(phase, size, depth) for depth in options.depths for phase, size in sizes if size > 0]
    device = options.device
    with contextlib.closing(peer):
        for case in cases:
            repeat = 1 if on_cpu else GPU_REPEATS[case.phase]
            reports, peer_rounds = [], []
            with peer.timers(case, repeat) as timers:
                for _ in range(options.rounds):
                    time.sleep(0.3)  # the CPU peer's idle threads spin for 0.2 s before they sleep
                    reports.append(ingot.time(model, options.device, case, repeat))
                    peer_rounds.append([timer() for timer in timers])
            ours = statistics.median(report[f"{case.phase}_tokens_per_second"] for report in reports)
            theirs = max(statistics.median(setting) for setting in zip(*peer_rounds, strict=True))
            is_decode = case.phase == "decode"
            share = f"{ours * reports[0]['decode_bytes_per_token'] / bandwidth:.0%}" if is_decode else ""
            rates = f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}"
            print(ROW.format(shape, case.phase, case.tokens, case.depth, *rates, share), flush=True)
            device = reports[0]["device"]
    print(f"Ingot on {device}; {peer.description}")


def main() -> None:
    options = parse_arguments()
    options.folder.mkdir(parents=True, exist_ok=True)
    ingot = Ingot(options.ingot, options.threads)
    bandwidth = ingot.bench(options.device, "--limits")["bytes_per_second"]
    print(f"Tokens a second, median of {options.rounds} rounds, {options.threads} threads")
    print(f"Measured memory bandwidth: {bandwidth / 1e9:.1f} GB/s", flush=True)
    for shape in options.shapes:
        compare_shape(shape, options, ingot, bandwidth)


if __name__ == "__main__":
    main()
