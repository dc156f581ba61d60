"""The op table on each device of emulated.py. `./dev devices` runs this, and then test_matrix.py."""

import json

import pytest

from emulated import ARM, MACS, VULKAN
from program import DEVICES, Ingot


@pytest.mark.parametrize("device", [name for name in DEVICES if name not in MACS])
def test_op_table(device, tmp_path):
    if device in ARM:
        table = Ingot(tmp_path).json("ops", "--device", device)
        assert table["variants"] == ARM[device]
    else:
        report = Ingot(tmp_path).json("doctor", "--full", "--device", device)
        assert report["gpus"][0].items() >= VULKAN[device].reports.items()
        table = report["table"]
    assert table["runs"] > 0 and table["failures"] == []


@pytest.mark.parametrize("order", ["forward", "backward"])
@pytest.mark.parametrize("mac", [name for name in DEVICES if name in MACS])
def test_op_table_on_metal(mac, order, tmp_path, monkeypatch):
    monkeypatch.setenv("INGOT_STANDIN_ORDER", order)
    result = Ingot(tmp_path).call("doctor", "--full", "--json", "--device", mac)
    report = json.loads(result.stdout)
    assert report["gpus"][0].items() >= MACS[mac].items()
    assert report["table"]["runs"] > 0 and report["table"]["failures"] == []
    assert "slower" not in result.stderr  # no variant was dropped
