"""Saves cases into a folder, decomposed and not. The older PyTorch runs this."""

import sys
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).parents[1] / "python/support"))

from cases.torch_cases import CASES  # noqa: E402

for name in sys.argv[2:]:
    for decomposed in (False, True):
        CASES[name].save(Path(sys.argv[1]) / f"{name}-{decomposed}.pt2", decomposed)
        torch.save((CASES[name].calls(), CASES[name].expected()), Path(sys.argv[1]) / f"{name}.pt")
