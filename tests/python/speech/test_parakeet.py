"""A tiny seeded Parakeet TDT checkpoint on long audio. test_matrix.py compares it with transformers."""

import json
import subprocess
import sys

import numpy as np
import pytest

from clips import speechlike, spoken, write_clip
from program import DEVICES, PROGRAM
from stages import transcribe


def test_eight_minutes_are_covered_to_the_end(ingot, tiny):
    report, stages = transcribe(ingot, tiny("parakeet_tdt"), np.tile(speechlike(4), 120))
    assert abs(len(stages["features"]) - 48000) < 20
    assert 475 < report["segments"][-1]["end"] <= 480
    starts = [segment["start"] for segment in report["segments"]]
    assert starts == sorted(starts)


@pytest.mark.parametrize("device", DEVICES)
def test_pieces_and_files_in_a_batch_get_the_tokens_that_they_get_alone(ingot, tiny, device):
    model, speech = ingot.export(tiny("parakeet_tdt"), "--quant", "f32"), spoken(40)
    lengths = [40, 3, 2, 1.5, 1] if device == "cpu" else [3, 2, 1.5]
    clips = [write_clip(ingot.folder / f"{each}.wav", speech[-int(16000 * each) :]) for each in lengths]
    together, alone = (
        ingot.call("transcribe", model, *clips, "--json", "--batch", batch, "--device", device).stdout
        for batch in (5, 1)
    )
    tokens = [[json.loads(line)["tokens"] for line in each.splitlines()] for each in (together, alone)]
    assert tokens[0] == tokens[1] and len({tuple(each) for each in tokens[0]}) == len(clips)


def test_eight_minutes_take_no_more_memory_than_one(ingot, tiny):
    model = ingot.export(tiny("parakeet_tdt"))
    # A small process starts it, since a child of this one would count this one's memory as its own.
    script = "import resource as r, subprocess as s, sys; s.check_output(sys.argv[1:])\n"
    script += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"

    def peak(minutes):
        clip = write_clip(ingot.folder / "clip.wav", np.tile(spoken(20), 3 * minutes))
        command = [PROGRAM, "transcribe", model, clip, "--device", "cpu"]
        return int(subprocess.check_output([sys.executable, "-c", script, *command]))

    assert peak(8) < 1.25 * peak(1)
