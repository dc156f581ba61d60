"""The voice detector's network, against the same weights in PyTorch."""

import subprocess

import numpy as np
import pytest
import safetensors.torch
import torch
from torch.nn import functional

from clips import spoken, write_clip
from inputs.recordings import music
from program import PROGRAM

PROBE = PROGRAM.parent / "tests" / "detector_probe"


@torch.no_grad()
def silero(weights, samples):
    x = functional.pad(torch.tensor(samples), (64, 0)).unfold(0, 576, 512)[:, None]
    x = functional.conv1d(functional.pad(x, (0, 64), "reflect"), weights["stft_conv.weight"], stride=128)
    x = torch.hypot(*x.chunk(2, 1))
    for index, stride in enumerate([1, 2, 2, 1], 1):
        x = functional.conv1d(
            x, weights[f"conv{index}.weight"], weights[f"conv{index}.bias"], stride, 1
        ).relu()
    lstm = torch.nn.LSTM(128, 128)
    lstm.load_state_dict({name: weights[f"lstm_cell.{name[:-3]}"] for name in lstm.state_dict()})
    # It starts afresh every 512 frames, 32 before them.
    spans = [lstm(x[max(at - 32, 0) : at + 512, :, 0])[0][min(at, 32) :] for at in range(0, len(x), 512)]
    hidden = torch.cat(spans).relu()
    return (hidden @ weights["final_conv.weight"].flatten() + weights["final_conv.bias"]).sigmoid().numpy()


@pytest.mark.parametrize("frames_at_once", [1, 7, 512, 1000])
def test_probabilities_equal_pytorchs_however_the_sound_comes(tmp_path, frames_at_once):
    samples = np.concatenate([music(4), spoken(36), np.zeros(16000, "f"), 0.05 * spoken(3)])
    expected = silero(safetensors.torch.load(subprocess.check_output([PROBE, "weights"])), samples)
    found = subprocess.check_output([PROBE, write_clip(tmp_path / "clip.wav", samples), str(frames_at_once)])
    assert expected.min() < 0.05 and expected.max() > 0.95
    np.testing.assert_allclose(np.frombuffer(found, "f"), expected, atol=1e-4)
