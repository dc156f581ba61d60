"""Every entry of PyTorch's own op database is right or refused, and those that are refused are known."""

import pytest
import torch

import op_database
from op_verdicts import PROGRAM, REFUSED_ENTRIES, RIGHT, WRONG, judge_entries
from program import DEVICES


def judged(device, decomposed):
    folder = PROGRAM.parent / "op_database" / f"{torch.__version__}{'-decomposed' if decomposed else ''}"
    op_database.save_entries(folder, decomposed=decomposed)
    verdicts = judge_entries(folder, device)
    assert {name: why for name, (verdict, why) in verdicts.items() if verdict == WRONG} == {}
    return {name: why for name, (verdict, why) in verdicts.items() if verdict != RIGHT}, len(verdicts)


@pytest.fixture(autouse=True)
def cache(ingot, monkeypatch):
    monkeypatch.setenv("INGOT_CACHE", str(ingot.cache))


@pytest.mark.parametrize("device", DEVICES)
def test_as_exported(device):
    refused, count = judged(device, decomposed=False)
    assert refused.keys() == REFUSED_ENTRIES
    assert count - len(refused) >= 540


def test_decomposed():
    refused, count = judged("cpu", decomposed=True)
    assert count - len(refused) >= 540
