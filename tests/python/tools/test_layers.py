"""tools/layers.py, on a tree with one include."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[3] / "tools" / "layers.py"


@pytest.mark.parametrize(
    ("file", "spelling", "header", "fault"),
    [
        ("src/runtime/a.cpp", '"base/b.h"', "src/base/b.h", ""),
        ("src/ir/ops/a.h", '"ir/b.h"', "src/ir/b.h", ""),
        ("src/base/a.h", '"ir/b.h"', "src/ir/b.h", "src/base/a.h:2: src/base may not include src/ir/b.h"),
        ("src/base/a.h", "<ir/b.h>", "src/ir/b.h", "may not include"),
        ("src/base/a.h", '"../ir/b.h"', "src/ir/b.h", "may not include"),
        ("src/backends/cpu/a.h", '"backends/b.h"', "src/backends/b.h", "may not include"),
        ("src/tasks/a.h", '"backends/cpu/b.h"', "src/backends/cpu/b.h", "may not include"),
        ("src/compiler/a.h", '"cli/b.h"', "apps/cli/b.h", "may not include"),
        ("src/novel/a.h", '"base/b.h"', "src/base/b.h", "is in no layer"),
    ],
)
def test_an_include_may_only_point_down(tmp_path, file, spelling, header, fault):
    for name, text in {file: f"#include <vector>\n#include {spelling}\n", header: ""}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    result = subprocess.run([sys.executable, SCRIPT, file], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == bool(fault) and fault in result.stderr
