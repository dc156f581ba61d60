"""Drives the `ingot` program."""

import json
import os
import subprocess
from pathlib import Path

from safetensors.torch import load_file

from emulated import invocation

PROGRAM = Path(os.environ.get("INGOT_BUILD", Path(__file__).parents[3] / "build")).absolute() / "ingot"
DEVICES = os.environ.get("INGOT_TEST_DEVICES", "reference,cpu,vulkan").split(",")


def tolerance(device):
    """How far a float32 model's logits may lie from transformers'."""
    return 1e-4


def joined(ids):
    return ",".join(str(int(token)) for token in ids)


def edit_json(path, remove=(), **changes):
    contents = json.loads(path.read_text()) if path.exists() else {}
    path.write_text(json.dumps({k: v for k, v in contents.items() if k not in remove} | changes))


class Ingot:
    def __init__(self, folder):
        self.folder = folder
        self.cache = folder / "cache"
        self.exports = 0

    def call(self, *arguments, status=0, **options):
        command, variables = invocation(PROGRAM, arguments)
        result = subprocess.run(
            command,
            env=os.environ | variables | {"INGOT_CACHE": str(self.cache)},
            capture_output=True,
            encoding="utf-8",
            **options,
        )
        assert result.returncode == status, result.stderr + result.stdout[-4000:]
        assert "Validation Error" not in result.stdout + result.stderr
        return result

    def json(self, *arguments):
        return json.loads(self.call(*arguments, "--json").stdout)

    def refusal(self, *arguments):
        """The one message of a command that is refused."""
        result = self.call(*arguments, status=2)
        assert result.stdout == ""
        lines = [line for line in result.stderr.splitlines() if not line.startswith("Exporting")]
        assert len(lines) == 1 and lines[0].startswith("ingot: "), result.stderr
        return lines[0]

    def export(self, source, *flags):
        self.exports += 1
        output = self.folder / f"{self.exports}.ingot"
        self.call("export", source, "-o", output, *flags)
        return output

    def run(self, model, ids, device="reference", new_tokens=0, more=()):
        """The prompt's logits, and its greedy continuation."""
        path = self.folder / "logits.safetensors"
        flags = ["--max-new-tokens", new_tokens, "--ignore-eos", "--temperature", 0, "--device", device]
        report = self.json("run", model, "--tokens", joined(ids), "--logits", path, *flags, *more)
        return load_file(path)["logits"].clone(), report["tokens"]

    def logits(self, model, ids, device="reference"):
        return self.run(model, ids, device)[0]
