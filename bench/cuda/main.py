"""Check the CUDA kernels against PyTorch, and time whole steps of them, beside llama.cpp if it is given.

It needs a Hopper card, PyTorch, the bench/ folder on PYTHONPATH, and the library that `./dev cuda` builds.
"""

import argparse
import itertools
import json
import statistics
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import torch
from binding import Kernels
from checks import TOLERANCE, worst_errors
from step import Model

import random_gguf
from engines import run

# A peer's answers have this many tokens, and our one step lies in their middle.
ANSWER = 128


class Work(NamedTuple):
    shape: str
    bits: int
    sequences: int = 1
    depth: int = 0
    prompt: int = 0  # or 0, to decode


WORK = [
    Work("1b", 4),
    Work("1b", 4, prompt=512),
    Work("8b", 4),
    *(Work("8b", 4, prompt=prompt) for prompt in (16, 64, 512, 4096)),
    *(Work("8b", 4, sequences, 128) for sequences in (2, 4, 8, 16, 32, 64, 128, 256)),
    *(Work("8b", 4, depth=depth, prompt=prompt) for depth in (4096, 32768) for prompt in (0, 512)),
    Work("8b", 16),
    Work("8b", 16, prompt=512),
]


def peer_model(programs: Path, folder: Path, work: Work) -> Path:
    int4, bf16 = (folder / f"{work.shape}-{name}.gguf" for name in ("q4_0", "bf16"))
    if not int4.exists():
        random_gguf.write(random_gguf.SHAPES[work.shape], int4)
    if work.bits == 16 and not bf16.exists():
        run(programs / "llama-quantize", "--allow-requantize", "--pure", int4, bf16, "bf16")
    return bf16 if work.bits == 16 else int4


def time_peer(programs: Path, model: Path, work: Work) -> float:
    common = ["-m", model, "-ngl", 99, "-fa", 1]
    if work.sequences > 1:
        sizes = ["-npp", work.depth, "-ntg", ANSWER, "-c", work.sequences * (work.depth + ANSWER)]
        twice = f"{work.sequences},{work.sequences}"  # the first warms up
        output = run(
            programs / "llama-batched-bench", *common, *sizes, "-npl", twice, "--output-format", "jsonl"
        )
        return max(
            float(json.loads(line)["speed_tg"]) for line in output.splitlines() if line.startswith("{")
        )
    sizes = ["-p", work.prompt, "-n", 0 if work.prompt else ANSWER, "-d", work.depth, "-r", 5]
    steps = ["-ub", "512,2048"] if work.prompt > 512 else []
    results = map(
        json.loads, run(programs / "llama-bench", *common, *sizes, *steps, "-o", "jsonl").splitlines()
    )
    return max(
        float(statistics.median(result["samples_ts"])) for result in results if "CUDA" in result["backends"]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("--llama", type=Path, help="a folder of llama.cpp's programs, built for CUDA")
    parser.add_argument(
        "--folder", type=Path, default=Path(tempfile.gettempdir()), help="for the peer's models"
    )
    parser.add_argument("--cases", type=int, default=10, help="to check, for each variant")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--check-only", action="store_true")
    options = parser.parse_args()

    torch.set_default_device("cuda")
    kernels = Kernels(options.library)
    errors = worst_errors(kernels, options.seed, options.cases)
    print(
        torch.cuda.get_device_name(),
        *(f"{name}: error {error:.1e}" for name, error in errors.items()),
        sep="; ",
    )
    if max(errors.values()) > TOLERANCE:
        sys.exit(f"An error is above {TOLERANCE}")
    if options.check_only:
        return
    print("shape bits sequences  depth prompt   kernels      peer  ratio")
    for (shape, bits), group in itertools.groupby(WORK, lambda work: (work.shape, work.bits)):
        model = Model(kernels, random_gguf.SHAPES[shape], bits)
        for work in group:
            depth = work.depth + (0 if work.prompt else ANSWER // 2)
            ours = model.tokens_a_second(work.sequences, depth, work.prompt or 1)
            row = "{:<5} {:>4} {:>9} {:>6} {:>6} {:>9,.0f}".format(*work, ours)
            if options.llama:
                torch.cuda.empty_cache()
                peer = time_peer(options.llama, peer_model(options.llama, options.folder, work), work)
                row += f" {peer:>9,.0f} {ours / peer:>6.2f}"
            print(row, flush=True)


if __name__ == "__main__":
    main()
