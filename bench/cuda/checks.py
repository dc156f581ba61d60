"""The kernels against PyTorch in float64, at seeded sizes that fill no tile."""

import itertools
import math
import random

import torch
import torch.nn.functional as F  # noqa: N812
from binding import EPSILON, MATVEC_TOKENS, NO_WINDOW, Kernels, paged
from torch import Tensor

# Of each row, relative to its length. bf16 rounds inputs, weights and results by up to 0.4% each.
TOLERANCE = 1.2e-2


def error_of(found: Tensor, wanted: Tensor) -> float:
    return float(((found - wanted).norm(dim=-1) / wanted.norm(dim=-1)).nan_to_num(math.inf).max())


def normed(x: Tensor, gain: Tensor) -> Tensor:
    return F.rms_norm(x.double(), gain.shape, gain.double(), EPSILON)


def product_error(kernels: Kernels, draw: random.Random) -> float:
    """A product into the residual stream, and both kinds of product from its norm."""
    variant = kernels.variants[kernels.variant]
    bits, stage_slabs, tokens = variant.bits, variant.stage_slabs, draw.randint(1, variant.tokens)
    if kernels.variant < 0:
        bits, tokens = draw.choice([4, 16]), draw.randint(1, draw.choice([8, 80, 800]))
    elif variant.tokens > MATVEC_TOKENS:
        tokens = MATVEC_TOKENS + tokens * draw.choice([1, 3, 20])
    inputs, width = (64 * stage_slabs * draw.randint(2, 40) - draw.choice([0, 32]) for _ in range(2))
    features = 2 * draw.randint(100, draw.choice([400, 12000]))
    down, down_weights = kernels.random_matrix(bits, width, inputs)
    up, up_weights = kernels.random_matrix(bits, features, width)
    x, stream = 1e5 * torch.randn(tokens, inputs), 1e5 * torch.randn(tokens, width)  # beyond f16
    gain, bias = torch.rand(width) + 0.5, torch.randn(features)
    summed = stream + F.linear(x.double(), down_weights.double())
    wanted = F.linear(normed(summed, gain), up_weights.double(), bias.double())

    between = kernels.add_and_norm(down, kernels.norm(x, None), stream, gain)
    return max(
        error_of(stream, summed),
        error_of(kernels.linear(up, between, bias), wanted),
        error_of(kernels.gated(up, between, bias).values(), F.silu(wanted[:, ::2]) * wanted[:, 1::2]),
    )


def attention_error(kernels: Kernels, draw: random.Random) -> float:
    """Two steps, so that the second reads what the first has stored."""
    only_decodes, size = draw.choice([False, True]), draw.choice([64, 128])
    kv_heads, group = draw.randint(1, 3), draw.choice([1, 3, 4, 7, 8, 16])
    starts = [
        draw.choice([0, draw.randint(1, 900), draw.randint(1, 9000)]) for _ in range(draw.choice([1, 3, 9]))
    ]
    counts = [1 if only_decodes else draw.choice([1, draw.randint(2, 200)]) for _ in starts]
    window = draw.choice([NO_WINDOW, NO_WINDOW, 1, draw.randint(2, 3000)])
    keys, values = ([torch.randn(start, kv_heads, size).half() for start in starts] for _ in range(2))
    batch = paged(list(zip(starts, counts, strict=True)), keys, values, steps=2)
    errors = []
    for _ in range(2):
        qkv = 1.5 * torch.randn(sum(counts), (group + 2) * kv_heads, size)
        angles = 7 * torch.rand(sum(counts), 1, size // 2)
        cosine, sine = angles.cos(), angles.sin()
        low, high = qkv[:, :-kv_heads].chunk(2, -1)
        turned = torch.cat([low * cosine - high * sine, high * cosine + low * sine], -1)
        wanted = []
        for n, (heads, new_values) in enumerate(
            zip(torch.split(turned, counts), torch.split(qkv[:, -kv_heads:], counts), strict=True)
        ):
            keys[n], values[n] = (
                torch.cat([keys[n], heads[:, -kv_heads:]]),
                torch.cat([values[n], new_values]),
            )
            behind = torch.arange(len(keys[n]))[-len(heads) :, None] - torch.arange(len(keys[n]))
            q, k, v = (each.double().transpose(0, 1) for each in (heads[:, :-kv_heads], keys[n], values[n]))
            seen = F.scaled_dot_product_attention(q, k, v, (behind >= 0) & (behind < window), enable_gqa=True)
            wanted.append(seen.transpose(0, 1).flatten(1))
        found = kernels.attention(qkv.flatten(1), torch.cat([cosine, sine], -1).flatten(1), batch, window)
        errors.append(error_of(found.values(), torch.cat(wanted)))
        batch.sequences[:, 2] += batch.sequences[:, 1]
    return max(errors)


def worst_errors(kernels: Kernels, seed: int, cases: int) -> dict[str, float]:
    """Of so many cases for each variant. Devices of fewer units share the work in other ways."""
    draw, units = random.Random(seed), kernels.units
    torch.manual_seed(seed)
    worst = {"products": 0.0, "attention": 0.0}
    for variant, _ in itertools.product(range(-1, len(kernels.variants)), range(cases)):
        kernels.variant, kernels.units = variant, draw.choice([units, units, draw.randint(1, units), 1])
        worst["products"] = max(worst["products"], product_error(kernels, draw))
        worst["attention"] = max(worst["attention"], attention_error(kernels, draw))
    kernels.variant, kernels.units = -1, units
    return worst
