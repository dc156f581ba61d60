"""Time from a process's start to its first token, and peak memory, for Ingot and llama.cpp in turns.

The CPU peer runs inside Python, so the time and memory that it has taken before it opens the model are left
out. A GPU's memory is read with nvidia-smi, where there is one.
"""

import argparse
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from engines import CpuPeer, Ingot, run
from inputs import random_gguf

FIRST_PROMPT = 1
MEGABYTE = 1e6


@dataclass
class Usage:
    seconds: float
    host_bytes: float


def measure(command: list[object], reports_itself: bool = False) -> Usage:
    """Until the first byte on standard output."""
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    assert process.stdout
    first = process.stdout.read(1)
    seconds = time.perf_counter() - start
    output = first + process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0 or not output:
        sys.exit(f"{command[0]} failed. Run it by hand to see why: {' '.join(map(str, command))[:300]}")
    return Usage(*map(float, output.split())) if reports_itself else Usage(seconds, peak_bytes(usage))


def peak_bytes(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def device_peak(command: list[object]) -> float:
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits", "--id=0", "-lms", "5"]
    with tempfile.TemporaryFile() as log, subprocess.Popen(query, stdout=log) as watcher:
        time.sleep(1)
        measure(command)
        watcher.terminate()
        watcher.wait()
        log.seek(0)
        readings = [int(line) for line in log.read().split()]
    return (max(readings) - min(readings)) * 2.0**20


def act_as_cpu_peer(gguf: Path, threads: int, tokens: int) -> None:
    import llama_cpp  # noqa: F401

    before, start = peak_bytes(resource.getrusage(resource.RUSAGE_SELF)), time.perf_counter()
    with CpuPeer(gguf, threads).prompted(tokens):
        print(time.perf_counter() - start, peak_bytes(resource.getrusage(resource.RUSAGE_SELF)) - before)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--ingot", type=Path, default="build/ingot", help="the program")
    add("--llama-bench", type=Path, default="llama-bench", help="the GPU peer")
    add("--device", choices=["cpu", "vulkan"], default="cpu", help="where both run")
    add("--threads", type=int, default=os.cpu_count(), help="for both")
    add("--context", type=int, default=512, help="the tokens of the prompt with which memory is measured")
    add("--rounds", type=int, default=5, help="turns that each side gets")
    add("--folder", type=Path, default=Path(tempfile.gettempdir()) / "ingot-bench", help="for the models")
    add("--as-cpu-peer", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    gguf = options.folder / "random-1b.gguf"
    if options.as_cpu_peer:
        return act_as_cpu_peer(gguf, options.threads, options.as_cpu_peer)

    options.folder.mkdir(parents=True, exist_ok=True)
    if not gguf.exists():
        # Not in this process, whose peak memory its children would inherit.
        run(sys.executable, random_gguf.__file__, "1b", gguf)
    model = Ingot(options.ingot, options.threads).export(gguf)
    on_cpu, threads = options.device == "cpu", ["--threads", options.threads]

    def ours(tokens: int) -> list[object]:
        ids = ",".join(["1"] * tokens)
        return [
            options.ingot,
            "run",
            model,
            "--tokens",
            ids,
            "-n",
            1,
            "--ignore-eos",
            "--device",
            options.device,
            *threads,
        ]

    def theirs(tokens: int) -> list[object]:
        if on_cpu:
            return [sys.executable, __file__, "--folder", options.folder, "--as-cpu-peer", tokens, *threads]
        flags = ["-ngl", 99, "-fa", 1, "-n", 0, "-r", 1, "--no-warmup", "-o", "jsonl"]
        return [options.llama_bench, "-m", gguf, "-p", tokens, *flags, *threads]

    def row(title: str, unit: float, pair: list[float]) -> None:
        print(
            f"{title:<40} {pair[0] / unit:>8.0f} {pair[1] / unit:>10.0f} {pair[0] / pair[1]:>6.2f}",
            flush=True,
        )

    def both(tokens: int) -> list[Usage]:
        return [measure(ours(tokens)), measure(theirs(tokens), on_cpu)]

    print(f"{'1b on ' + options.device:<40} {'Ingot':>8} {'llama.cpp':>10} {'ratio':>6}")
    # The first round fills the caches of files and of pipelines.
    rounds = [both(FIRST_PROMPT) for _ in range(options.rounds + 1)][1:]
    row(
        "first token, ms", 1e-3, [statistics.median(each[side].seconds for each in rounds) for side in (0, 1)]
    )
    usages = [both(options.context) for _ in range(1 if on_cpu else 2)][-1]
    row(f"host memory at {options.context} tokens, MB", MEGABYTE, [usage.host_bytes for usage in usages])
    if not on_cpu and shutil.which("nvidia-smi"):
        peaks = [device_peak(side(options.context)) for side in (ours, theirs)]
        row(f"device memory at {options.context} tokens, MB", MEGABYTE, peaks)


if __name__ == "__main__":
    main()
