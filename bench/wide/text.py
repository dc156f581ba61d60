"""Prompts, answers, batches and deep contexts in each format, beside llama.cpp."""

from random import Random

from contest import Contest
from engines import Case
from wide.cell import Cell, scaled, shape, size


def draw_cell(contest: Contest, draw: Random) -> Cell:
    name, weights = shape(contest, draw), draw.choice(contest.options.formats)
    longest, steps = scaled(contest, 32768), 16 if contest.on_cpu else 64
    case = draw.choice(
        [
            Case("prefill", size(draw, 16, longest)),
            Case("decode", steps, size(draw, 16, longest)),
            Case("decode", steps // 2, size(draw, 16, 128), size(draw, 2, scaled(contest, 256))),
        ]
    )
    return Cell(f"{name} {weights} {case}", lambda: contest.measure(name, weights, case))
