"""The Python package over this build's shared library, and the examples' way of being run."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

from program import PROGRAM

ROOT = Path(__file__).parents[3]
BUILD = PROGRAM.parent
EXAMPLES = ROOT / "examples"
LIBRARY = "libingot.1.dylib" if sys.platform == "darwin" else "libingot.so.1"


def import_package():
    os.environ["INGOT_LIBRARY"] = str(BUILD / "lib" / LIBRARY)
    sys.path.append(str(ROOT / "python"))
    return importlib.import_module("ingot")


def run(*command, text="", env=None, **options):
    """The standard output of a command that succeeds."""
    feed = text.encode() if isinstance(text, str) else text
    result = subprocess.run(
        [str(part) for part in command], input=feed, capture_output=True, env=env, **options
    )
    assert result.returncode == 0, (result.stdout + result.stderr).decode(errors="replace")[-6000:]
    return result.stdout.decode()


def build_examples(prefix, folder):
    strict = [f"-DCMAKE_{language}_FLAGS=-Wall -Wextra -Wpedantic -Werror" for language in ("C", "CXX")]
    run("cmake", "-S", EXAMPLES, "-B", folder, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}", *strict)
    run("cmake", "--build", folder)
    return folder
