#!/usr/bin/env python3
"""Draws docs/performance.svg from the tables of ratios in docs/performance.md."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
ROW = re.compile(r"^\| ([\w ]+) \| ([\d.]+B) \| ([^|]+) \|[^|]+\|[^|]+\| ([\d.]+) \|", re.MULTILINE)
LEFT, TOP, ROW_HEIGHT, UNIT = 330, 56, 22, 140


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{words}</text>'


def main() -> None:
    rows = ROW.findall((DOCS / "performance.md").read_text())
    width = LEFT + round(UNIT * max(float(row[3]) for row in rows)) + 60
    bottom = TOP + ROW_HEIGHT * len(rows)
    shapes = [
        f'<rect width="{width}" height="{bottom + 12}" fill="white"/>',
        text(width / 2, 22, "Tokens a second, as a multiple of llama.cpp on the same weights", "middle"),
        text(LEFT + UNIT, TOP - 10, "llama.cpp", "middle"),
    ]
    for index, (device, shape, work, ratio) in enumerate(rows):
        y, length = TOP + ROW_HEIGHT * index, UNIT * float(ratio)
        colour = "#3b6ea5" if work.startswith("prefill") else "#d9822b"
        shapes += [
            text(LEFT - 8, y + 13, f"{device}, {shape}, {work}", "end"),
            f'<rect x="{LEFT}" y="{y}" width="{length:.0f}" height="{ROW_HEIGHT - 5}" fill="{colour}"/>',
            text(LEFT + length + 6, y + 13, f"{ratio}x"),
        ]
    shapes.append(f'<path d="M{LEFT + UNIT} {TOP - 5}V{bottom}" stroke="black" stroke-dasharray="4 3"/>')
    size = f'width="{width}" height="{bottom + 12}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    (DOCS / "performance.svg").write_text("\n".join([head, *shapes, "</svg>\n"]))


if __name__ == "__main__":
    main()
