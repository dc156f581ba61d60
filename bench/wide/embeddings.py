"""Vectors beside sentence-transformers: MiniLM on a processor, and BERT-base's shape on a GPU."""

from random import Random

from contest import Contest, Figures
from encoders import Encoders
from wide.cell import Cell, scaled, size


def draw_cell(contest: Contest, draw: Random) -> Cell:
    count = size(draw, 1, scaled(contest, 8000))
    quant = draw.choice(["f32", "int8"] if contest.on_cpu else ["f16"])

    def measure() -> Figures:
        result = Encoders(contest.options, is_random=not contest.on_cpu).embeddings(count, [quant])[quant]
        return Figures(
            count / result.ours, count / result.peers[result.fastest], result.fastest, "sentences/s"
        )

    return Cell(
        f"embed {count} sentences in {quant}", measure, goal={"f32": 1.3, "int8": 2.5, "f16": 2}[quant]
    )
