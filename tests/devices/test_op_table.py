"""The op table on each device of emulated.py. `./dev devices` runs this, and then test_matrix.py."""

import json

import pytest

from emulated import ARM, MACS, VULKAN
from program import DEVICES, Ingot


@pytest.mark.parametrize("device", DEVICES)
def test_op_table(device, tmp_path, monkeypatch):
    if device in ARM:
        table = Ingot(tmp_path).json("ops", "--device", device)
        assert table["variants"] == ARM[device]
    elif device in MACS:
        table = metal_table(device, "forward", Ingot(tmp_path), monkeypatch)
        assert metal_table(device, "backward", Ingot(tmp_path), monkeypatch) == table
    else:
        report = Ingot(tmp_path).json("doctor", "--full", "--device", device)
        assert report["gpus"][0].items() >= VULKAN[device].reports.items()
        table = report["table"]
    assert table["runs"] > 0 and table["failures"] == []


def metal_table(mac, order, ingot, monkeypatch):
    monkeypatch.setenv("INGOT_STANDIN_ORDER", order)
    result = ingot.call("doctor", "--full", "--json", "--device", mac)
    report = json.loads(result.stdout)
    assert report["gpus"][0].items() >= MACS[mac].items()
    assert "slower" not in result.stderr  # no variant was dropped
    return report["table"]
