"""Models at their published sizes, with seeded weights. They want a GPU, so `./dev test` leaves them out."""

import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "python/support"))

from program import Ingot


@pytest.fixture
def ingot(tmp_path):
    return Ingot(tmp_path)
