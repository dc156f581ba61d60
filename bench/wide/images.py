"""From a JPEG file to SmolVLM's first token, beside transformers. On a GPU the weights are random."""

from random import Random

from contest import Contest, Figures
from encoders import Encoders
from wide.cell import Cell, size


def draw_cell(contest: Contest, draw: Random) -> Cell:
    width, height = size(draw, 200, 4000), size(draw, 200, 3000)
    quant = draw.choice(["bf16", "int8"])
    dtypes = ["float32", "bfloat16"] if contest.on_cpu else ["bfloat16"]

    def measure() -> Figures:
        encoders = Encoders(contest.options, is_random=not contest.on_cpu)
        result = encoders.first_token(width, height, [quant], dtypes)[quant]
        return Figures(60 / result.ours, 60 / result.peers[result.fastest], result.fastest, "pictures/minute")

    return Cell(f"first token about {width}x{height} pixels in {quant}", measure, goal=2)
