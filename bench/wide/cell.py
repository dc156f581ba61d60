"""What the kinds of cell share. A kind is a module with `draw_cell(contest, draw) -> Cell`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from contest import Contest, Figures


@dataclass(frozen=True)
class Cell:
    name: str
    # Checks our output, and exits if that is wrong. Then times both sides.
    measure: Callable[[], Figures]
    # The least ratio that is good. It is below 1 where the peer is Ingot with an easier job.
    goal: float = 1


def size(draw: Random, least: int, most: int) -> int:
    """As often small as large."""
    return round(math.exp(draw.uniform(math.log(least), math.log(most))))


def shape(contest: Contest, draw: Random) -> str:
    return str(draw.choice(contest.options.shapes))


def scaled(contest: Contest, most: int) -> int:
    """A GPU's largest size, or what a processor does in a like time."""
    return max(most * contest.options.threads // 128, 32) if contest.on_cpu else most
