"""The `ingot` command of the wheel. It stands apart from the package so as not to wait for NumPy."""

import os
import signal
import sys
from typing import NoReturn


def main() -> NoReturn:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = os.path.join(os.path.dirname(__file__), "ingot", "bin", "ingot")
    os.execv(program, [program, *sys.argv[1:]])
