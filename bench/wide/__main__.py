"""Time cells of every kind in turn, at sizes drawn from a seed, and print them worst first.

The first column is the ratio to the peer, and `limit` is our share of what the hardware allows.
"""

import argparse
import importlib
import itertools
import random
import sys
import time

from contest import HEADING, Contest, Figures, add_options
from wide.cell import Cell
from wide.weights import FILES

# Modules of this folder. One that is named twice gets twice the turns.
KINDS = [
    "text",
    "text",
    "sampling",
    "served_sampling",
    "interfaces",
    "dialects",
    "embeddings",
    "images",
    "weights",
    "mixtures",
    "calls",
    "speech",
]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add_options(parser)
    add, names = parser.add_argument, lambda text: text.split(",")
    add("--minutes", type=float, default=10, help="after which no further cell is begun")
    add("--least-turns", type=int, default=1, help="that each kind gets, whatever the time")
    add("--seed", type=int, default=random.randrange(10000), help="repeats the cells of an earlier run")
    add("--kinds", type=names, default=",".join(KINDS), help="of cells")
    add("--shapes", type=names, default="0.6b,1b", help="of language models")
    add("--formats", type=names, default="int4,bf16,int8,q4_k_m", help="of their weights")
    add("--files", type=names, default=",".join(FILES), help="the kinds of weight file")
    options = parser.parse_args()
    if unknown := set(options.kinds) - set(KINDS):
        parser.error(f"there is no kind called {unknown.pop()}; choose from {', '.join(sorted(set(KINDS)))}")
    if unknown := set(options.files) - set(FILES):
        parser.error(f"there is no kind of file called {unknown.pop()}; choose from {', '.join(FILES)}")
    return options


def line(cell: Cell, figures: Figures) -> str:
    mark = "!" if figures.ours < cell.goal * figures.theirs else " "
    return f"{figures.row()} {mark} {cell.name} ({figures.unit}, beside {figures.peer})"


def main() -> None:
    options = parse_arguments()
    contest, draw, end = (
        Contest(options),
        random.Random(options.seed),
        time.monotonic() + 60 * options.minutes,
    )
    results, failures = [], []
    for turn, kind in enumerate(itertools.cycle(options.kinds)):
        if time.monotonic() > end and turn >= len(options.kinds) * options.least_turns:
            break
        name, start = kind, time.monotonic()
        try:
            cell = importlib.import_module(f"wide.{kind}").draw_cell(contest, draw)
            name = cell.name
            results.append((cell, cell.measure()))
            print(f"{line(*results[-1])}, in {time.monotonic() - start:.0f} s", flush=True)
        except (SystemExit, Exception) as error:  # the other cells are still worth having
            failures.append(f"FAILED {name}: {error if isinstance(error, SystemExit) else repr(error)}")
            print(failures[-1], flush=True)
    results.sort(key=lambda result: result[1].ours / result[1].theirs / result[0].goal)
    print(f"\nSeed {options.seed}, worst first; ! marks a cell below its goal\n{HEADING}")
    print(*itertools.starmap(line, results), *sorted(contest.descriptions), sep="\n")
    if failures:
        sys.exit("\n".join(failures))


if __name__ == "__main__":
    main()
