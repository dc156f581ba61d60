"""A tiny seeded Parakeet TDT checkpoint on long audio. test_matrix.py compares it with transformers."""

import numpy as np

from make_tiny import speechlike
from stages import transcribe


def test_eight_minutes_are_covered_to_the_end(ingot, tiny):
    report, stages = transcribe(ingot, tiny("parakeet_tdt"), np.tile(speechlike(4), 120))
    assert abs(len(stages["features"]) - 48000) < 20
    assert 475 < report["segments"][-1]["end"] <= 480
    starts = [segment["start"] for segment in report["segments"]]
    assert starts == sorted(starts)
