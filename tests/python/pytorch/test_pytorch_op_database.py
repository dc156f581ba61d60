"""A seeded slice of PyTorch's own op database. tests/archives runs all of it."""

import random

import pytest

import op_database
from op_verdicts import REFUSED_ENTRIES, RIGHT, judge_entry
from program import DEVICES

SLICE = random.Random(0).sample(sorted(op_database.ENTRIES.keys() - REFUSED_ENTRIES), 40)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    saved = tmp_path_factory.mktemp("op_database")
    op_database.save_entries(saved, SLICE)
    return saved


@pytest.mark.parametrize("device", [device for device in DEVICES if device in ("reference", "cpu")])
def test_a_slice_is_right(folder, device, monkeypatch):
    monkeypatch.setenv("INGOT_CACHE", str(folder / "cache"))
    verdicts = {name: verdict for name in SLICE if (verdict := judge_entry(folder / name, device))}
    assert len(verdicts) > 30
    assert {name: verdict for name, verdict in verdicts.items() if verdict[0] != RIGHT} == {}
