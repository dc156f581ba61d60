"""A client for tests/unit/text/text_probe.cpp and the probes like it."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any, Self

BUILD = Path(os.environ.get("INGOT_BUILD", Path(__file__).parents[2] / "build"))


class Refusal(Exception):
    """Ingot refused the input."""


class Probe:
    def __init__(self, program: str = "text_probe") -> None:
        self.program = program

    def __enter__(self) -> Self:
        self.process = subprocess.Popen(
            [BUILD / "tests" / self.program], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()
        assert self.process.returncode == 0

    def ask(self, action: str, **request: object) -> Any:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(json.dumps({"action": action, **request}).encode() + b"\n")
        self.process.stdin.flush()
        reply = json.loads(self.process.stdout.readline().decode())
        if "refusal" in reply:
            raise Refusal(reply["refusal"])
        return reply["result"]
