"""The slower tests of torch.export archives, which `./dev archives` runs."""

import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
sys.path[:0] = [str(ROOT / "tests/python/support"), str(ROOT / "bench")]

from program import Ingot  # noqa: E402


@pytest.fixture(scope="session")
def ingot(tmp_path_factory):
    return Ingot(tmp_path_factory.mktemp("archives"))
