"""Time Ingot and llama.cpp in turns on the same weights, at the given sizes, after checking Ingot's logits.

It needs only numpy and the bench/ folder, and for --device cpu llama-cpp-python.
"""

import argparse
import itertools

from contest import FORMATS, HEADING, Contest, add_options
from engines import Case
from inputs import random_gguf


def numbers(text: str) -> list[int]:
    return [int(part) for part in text.split(",")]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add_options(parser)
    add = parser.add_argument
    add("--shapes", type=lambda text: text.split(","), default="1b", help=",".join(random_gguf.SHAPES))
    add("--formats", type=lambda text: text.split(","), default="int4", help=",".join(FORMATS))
    add("--prefill", type=numbers, default="512", help="prompt sizes, with commas; 0 for none")
    add("--decode", type=numbers, default="128", help="numbers of tokens to generate; 0 for none")
    add("--sequences", type=numbers, default="1", help="numbers of sequences that decode together")
    add("--depths", type=numbers, default="0", help="numbers of tokens already in the context")
    parser.set_defaults(rounds=3)
    options = parser.parse_args()
    for given, known in ((options.shapes, list(random_gguf.SHAPES)), (options.formats, list(FORMATS))):
        if unknown := set(given) - set(known):
            parser.error(f"there is no {unknown.pop()}; choose from {', '.join(known)}")
    return options


def main() -> None:
    options = parse_arguments()
    contest = Contest(options)
    print(f"Tokens a second, median of {options.rounds} rounds, {options.threads} threads")
    print(f"Measured memory bandwidth: {contest.bandwidth / 1e9:.1f} GB/s\n{HEADING}", flush=True)
    for shape, weights, depth in itertools.product(options.shapes, options.formats, options.depths):
        cases = [Case("prefill", size, depth) for size in options.prefill]
        cases += [
            Case("decode", size, depth, count) for size in options.decode for count in options.sequences
        ]
        for case in (case for case in cases if case.tokens > 0):
            print(f"{contest.measure(shape, weights, case).row()}  {shape} {weights} {case}", flush=True)
    print(*sorted(contest.descriptions), sep="; ")


if __name__ == "__main__":
    main()
