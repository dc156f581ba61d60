"""A tiny seeded Parakeet TDT checkpoint, from the waveform on, against transformers."""

import numpy as np
from safetensors.torch import load_file

from make_tiny import speechlike
from program import tolerance
from stages import distance, transcribe

BLANK = 32
FRAME_SECONDS = 0.08


def test_every_stage_matches_transformers(ingot, tiny, device):
    golden = load_file(tiny("parakeet_tdt") / "golden.safetensors")
    report, stages = transcribe(ingot, tiny("parakeet_tdt"), golden["waveform"], device=device)
    assert distance(stages["features"], golden["features"][0]) < 1e-3
    assert distance(stages["encoder"], golden["encoder"][0]) < tolerance(device)
    assert distance(stages["logits"], golden["logits"]) < 5e-3
    assert report["tokens"] == golden["greedy"][0].tolist()
    first_frame = next(frame for frame, token, _ in golden["steps"].tolist() if token != BLANK)
    assert abs(report["segments"][0]["start"] - first_frame * FRAME_SECONDS) < 1e-3


def test_eight_minutes_are_covered_to_the_end(ingot, tiny):
    report, stages = transcribe(ingot, tiny("parakeet_tdt"), np.tile(speechlike(4), 120))
    assert abs(len(stages["features"]) - 48000) < 20
    assert 475 < report["segments"][-1]["end"] <= 480
    starts = [segment["start"] for segment in report["segments"]]
    assert starts == sorted(starts)
