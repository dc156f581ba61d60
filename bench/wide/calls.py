"""A model from torch.export through `ingot call`, beside eager PyTorch."""

import argparse
from random import Random

from contest import Contest, Figures
from wide.cell import Cell, size


def draw_cell(contest: Contest, draw: Random) -> Cell:
    # PyTorch takes seconds to import, which the other kinds need not wait for.
    import torch

    import models
    from inputs.model_zoo import MODELS, first_output

    name = draw.choice(sorted(MODELS))
    quant = "f32" if contest.on_cpu else draw.choice(["f32", "f16"])
    model = MODELS[name]
    batch, *others = model.timed[-1]
    sizes = [
        size(draw, 1, batch if contest.on_cpu else 4 * batch),
        *(size(draw, each // 4, each) for each in others),
    ]

    def measure() -> Figures:
        options = argparse.Namespace(**vars(contest.options) | {"quant": quant, "repeat": 5, "profile": 0})
        torch.set_num_threads(options.threads)
        module, inputs = model.load(seeded=True), model.inputs(*sizes)
        output, ours = models.ingot(model, module, options)(inputs)
        models.checked_error(output, first_output(module(**inputs)), quant, name)
        _, theirs = models.pytorch(model, module, options)(inputs)
        return Figures(1 / ours, 1 / theirs, "PyTorch", "calls/s")

    return Cell(f"call {name} {quant}, {' x '.join(map(str, sizes))}", measure, 2 if quant == "f16" else 1)
