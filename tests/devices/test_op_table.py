"""The op table on each device of emulated.py. `./dev devices` runs this, and then test_matrix.py."""

import pytest

from emulated import ARM, VULKAN
from program import DEVICES, Ingot


@pytest.mark.parametrize("device", DEVICES)
def test_op_table(device, tmp_path):
    if device in ARM:
        table = Ingot(tmp_path).json("ops", "--device", device)
        assert table["variants"] == ARM[device]
    else:
        report = Ingot(tmp_path).json("doctor", "--full", "--device", device)
        assert report["gpus"][0].items() >= VULKAN[device].reports.items()
        table = report["table"]
    assert table["runs"] > 0 and table["failures"] == []
