"""A few layers of Qwen3-30B-A3B and of gpt-oss-20b, beside llama.cpp."""

from random import Random

from contest import Contest
from engines import Case
from wide.cell import Cell, scaled, size


def draw_cell(contest: Contest, draw: Random) -> Cell:
    name, steps = draw.choice(["mixture", "gpt-oss"]), 16 if contest.on_cpu else 64
    case = draw.choice(
        [
            Case("prefill", size(draw, 16, scaled(contest, 8192))),
            Case("decode", steps, size(draw, 16, scaled(contest, 8192))),
            Case("decode", steps // 2, 16, size(draw, 2, scaled(contest, 64))),
        ]
    )
    return Cell(f"{name} {case}", lambda: contest.measure(name, "int4", case))
