"""Compares the sampler's kept tokens and their distribution with transformers' logits processors."""

import pytest
import torch
from transformers.generation import logits_process

# In the order in which generate() applies them.
PROCESSORS = {
    "repetition_penalty": logits_process.RepetitionPenaltyLogitsProcessor,
    "temperature": logits_process.TemperatureLogitsWarper,
    "top_k": logits_process.TopKLogitsWarper,
    "top_p": logits_process.TopPLogitsWarper,
    "min_p": logits_process.MinPLogitsWarper,
}
OPTIONS = [
    {},
    {"top_k": 1},
    {"top_k": 10**6},
    {"top_k": 20, "temperature": 1.5},
    {"top_p": 0.0},
    {"top_p": 0.5},
    {"top_p": 0.95, "temperature": 0.6},
    {"min_p": 0.05, "temperature": 2.0},
    {"top_k": 40, "top_p": 0.8, "min_p": 0.01, "temperature": 0.7, "repetition_penalty": 1.3},
]


def run_both(probe, size, spread, options, draws):
    logits = torch.randn(size, generator=torch.Generator().manual_seed(size)) * spread
    prompt = [*logits.topk(3).indices.tolist(), 0, 1, 1]
    scores = logits.double()[None]
    for name, processor in PROCESSORS.items():
        if name in options:
            scores = processor(options[name])(torch.tensor([prompt]), scores)
    return scores[0], probe.ask("sample", logits=logits.tolist(), prompt=prompt, draws=draws, **options)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("size", [7, 1000, 50000])
def test_kept_tokens(probe, size, options):
    scores, ours = run_both(probe, size, 3, options, draws=0)
    assert ours["kept"] == scores.isfinite().nonzero().flatten().tolist()


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_distribution(probe, options):
    draws = 50000
    scores, ours = run_both(probe, 60, 1, options, draws)
    expected = scores.softmax(0) * draws
    counts = torch.bincount(torch.tensor(ours["drawn"]), minlength=60)
    kept = scores.isfinite()
    assert counts[~kept].sum() == 0
    chi_square = ((counts - expected) ** 2 / expected)[kept].sum()
    freedom = kept.sum() - 1
    assert chi_square <= freedom + 5 * (2 * freedom) ** 0.5
