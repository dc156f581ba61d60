"""A client for tests/unit/text/text_probe.cpp and the probes like it."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any, Self

BUILD = Path(os.environ.get("INGOT_BUILD", Path(__file__).parents[3] / "build"))


class Refusal(Exception):
    """Ingot refused the input."""


class Probe:
    def __init__(self, program: str = "text_probe", **options: Any) -> None:
        self.program = program
        self.options = options

    def __enter__(self) -> Self:
        self.process = subprocess.Popen(
            [BUILD / "tests" / self.program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, **self.options
        )
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()
        assert self.process.returncode == 0

    def ask(self, action: str, **request: object) -> Any:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(json.dumps({"action": action, **request}).encode() + b"\n")
        self.process.stdin.flush()
        line = self.process.stdout.readline()
        assert line, f"{self.program} ended with status {self.process.wait()}"
        reply = json.loads(line.decode())
        if "refusal" in reply:
            raise Refusal(reply["refusal"])
        return reply["result"]
