"""Each kind of weight file, beside plain int4: a prompt in tokens a second, and decoding in bytes."""

import functools
import shutil
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path
from random import Random

import numpy as np

from contest import MAX_RELATIVE_ERROR, Contest, Figures
from engines import Case, run
from inputs import random_checkpoint, random_gguf
from wide.cell import Cell, shape

FILES = [
    *("Q4_K_M", "Q6_K", "Q5_K", "Q3_K", "Q2_K", "Q5_0", "Q5_1", "IQ4_NL", "IQ4_XS", "MXFP4"),
    *random_checkpoint.SETTINGS,
]


def export(contest: Contest, sizes: random_gguf.Shape, kind: str, name: str) -> Path:
    folder = Path(contest.options.folder) / "source"
    folder.mkdir(exist_ok=True)
    if kind in random_checkpoint.SETTINGS:
        random_checkpoint.write(sizes, source := folder, kind)
    else:
        random_gguf.write(sizes, source := folder / "model.gguf", kind)
    run(contest.ingot.program, "export", source, "-o", model := folder.with_name(f"{name}.ingot"))
    shutil.rmtree(folder)
    return model


@functools.lru_cache(maxsize=1)  # the next one takes its place on the disk
def checked_model(contest: Contest, name: str, kind: str) -> Path:
    sizes = random_gguf.SHAPES[name]
    layer = export(contest, sizes._replace(layers=1, vocabulary=256), kind, "weights")
    expected, found = (contest.ingot.logits(layer, device, [1]) for device in ("reference", contest.device))
    if not np.linalg.norm(found - expected) <= MAX_RELATIVE_ERROR * np.linalg.norm(expected):
        sys.exit(f"{layer}: the logits of {kind} are wrong")
    return export(contest, sizes, kind, "weights")


@functools.cache
def plain_model(contest: Contest, name: str) -> Path:
    return export(contest, random_gguf.SHAPES[name], "Q4_0", f"plain-{name}")


def measure(contest: Contest, name: str, kind: str, case: Case) -> Figures:
    def rate(model: Path) -> float:
        report = contest.ingot.time(model, contest.device, case, 3)
        each = report["decode_bytes_per_token"] / 1e9 if case.phase == "decode" else 1
        return float(report[f"{case.phase}_tokens_per_second"] * each)

    models = checked_model(contest, name, kind), plain_model(contest, name)
    rounds = [[rate(model) for model in models] for _ in range(contest.options.rounds)]
    ours, plain = map(statistics.median, zip(*rounds, strict=True))
    return Figures(ours, plain, "our int4", "GB/s" if case.phase == "decode" else "tokens/s")


@functools.cache
def cells(contest: Contest, draw: Random) -> Iterator[Cell]:
    """Every kind of file has its turn before any has a second."""
    prompt, steps = (64, 8) if contest.on_cpu else (512, 64)
    while True:
        for kind in draw.sample(contest.options.files, len(contest.options.files)):
            name = shape(contest, draw)
            for case in (Case("prefill", prompt), Case("decode", steps)):
                yield Cell(
                    f"{name} {kind} {case}", functools.partial(measure, contest, name, kind, case), goal=0.9
                )


def draw_cell(contest: Contest, draw: Random) -> Cell:
    return next(cells(contest, draw))
