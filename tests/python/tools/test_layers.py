"""tools/layers.py, on a tree with one include."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[3] / "tools" / "layers.py"


def check(folder, file, tree):
    for name, text in tree.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return subprocess.run([sys.executable, SCRIPT, file], cwd=folder, capture_output=True, text=True)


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
        ("src/compiler/a.h", '"tasks/b.h"', "src/tasks/b.h", "may not include"),
        ("apps/cli/a.h", '"model/b.h"', "src/model/b.h", ""),
        ("apps/cli/a.h", '"engine/b.h"', "src/engine/b.h", "may not include"),
        ("src/api/a.h", '"backends/b.h"', "src/backends/b.h", "may not include"),
        ("src/novel/a.h", '"base/b.h"', "src/base/b.h", "is in no layer"),
        ("src/base/a.h", '"os/b.h"', "src/os/b.h", ""),
        ("src/base/a.h", '"os/posix/b.h"', "src/os/posix/b.h", "may not include"),
        ("src/os/posix/a.h", '"base/b.h"', "src/base/b.h", "may not include"),
    ],
)
def test_an_include_may_only_point_down(tmp_path, file, spelling, header, fault):
    result = check(tmp_path, file, {file: f"#include <vector>\n#include {spelling}\n", header: ""})
    assert result.returncode == bool(fault) and fault in result.stderr


@pytest.mark.parametrize(
    "line",
    [
        "#include <unistd.h>",
        '#include "sys/mman.h"',
        "#include <csignal>",
        "#include <Windows.h>",
        "#ifdef __APPLE__",
        "#if A && !defined(_WIN32)",
    ],
)
@pytest.mark.parametrize("file", ["src/os/posix/a.cpp", "src/os/a.h", "src/base/a.cpp", "apps/server/a.cpp"])
def test_only_a_systems_own_folder_may_know_it(tmp_path, file, line):
    result = check(tmp_path, file, {file: f"#include <zlib.h>\n{line}\n"})
    fault = f"{file}:2: this knows the operating system. Use src/os, or add to it\n"
    assert (result.returncode, result.stderr) == ((0, "") if "posix" in file else (1, fault))
