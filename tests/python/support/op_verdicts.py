"""Judges Ingot by the entries that op_database.py has saved.

python op_verdicts.py FOLDER DEVICE [ENTRY...]
"""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from safetensors import deserialize

PROGRAM = Path(os.environ.get("INGOT_BUILD", Path(__file__).parents[3] / "build")).absolute() / "ingot"
RIGHT, REFUSED, WRONG = "right", "refused", "wrong"
LISTED = Path(__file__).with_name("refused_ops.txt").read_text().splitlines()
REFUSED_ENTRIES = {name for line in LISTED if not line.startswith("#") for name in line.split()}
# What they give may hold anything.
UNDEFINED = ("empty", "empty_like", "empty_permuted", "empty_strided", "new_empty", "new_empty_strided")


def numbers_in(tensor):
    kind, bits = tensor["dtype"][0].lower(), tensor["dtype"][1:]
    if tensor["dtype"] == "BF16":
        return (np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16).view(np.float32)
    return np.frombuffer(tensor["data"], bool if kind == "b" else f"{kind}{int(bits) // 8}")


def difference(found, wanted, has_values):
    if (found["dtype"], found["shape"]) != (wanted["dtype"], wanted["shape"]):
        return f"is {found['dtype']}{found['shape']}, not {wanted['dtype']}{wanted['shape']}"
    if not has_values:
        return None
    found, wanted = numbers_in(found), numbers_in(wanted)
    if wanted.dtype.kind in "fc":
        # Sums cancel, so an error counts against the larger numbers of its tensor too.
        sizes = np.abs(wanted[np.isfinite(wanted)]).astype(np.float64)
        typical = float(np.median(sizes)) if sizes.size else 0
        agrees = np.isclose(found, wanted, rtol=1e-4, atol=1e-5 * max(typical, 1), equal_nan=True)
    else:
        agrees = found == wanted
    return None if agrees.all() else f"has {found[~agrees][:3]}, not {wanted[~agrees][:3]}"


def judge_sample(archive, device, scratch):
    model, output = scratch / "model.ingot", scratch / "out.safetensors"
    calling = ["call", model, "--input", archive.with_suffix(".in"), "--output", output, "--device", device]
    for arguments in (["export", archive, "-o", model], calling):
        result = subprocess.run([PROGRAM, *arguments], capture_output=True, text=True, timeout=120)
        if result.returncode != 0 or "Validation Error" in result.stdout + result.stderr:
            return REFUSED if result.returncode == 2 else WRONG, " ".join(result.stderr.split())
    found = dict(deserialize(output.read_bytes()))
    for name, wanted in deserialize(archive.with_suffix(".out").read_bytes()):
        if name not in found:
            return WRONG, f"{name} is missing"
        if fault := difference(found[name], wanted, archive.parent.name not in UNDEFINED):
            return WRONG, f"{name} {fault}"
    return RIGHT, ""


def judge_entry(folder, device):
    """The worst verdict of its samples, and the reason. None if PyTorch exports none of them."""
    with tempfile.TemporaryDirectory() as scratch:
        verdicts = [
            (*judge_sample(archive, device, Path(scratch)), archive.stem)
            for archive in sorted(folder.glob("*.pt2"))
        ]
    if not verdicts:
        return None
    verdict, reason, sample = max(verdicts, key=lambda each: (RIGHT, REFUSED, WRONG).index(each[0]))
    return verdict, f"sample {sample}: {reason}" if reason else ""


def judge_entries(folder, device, names=()):
    entries = [folder / name for name in names] or sorted(folder.iterdir())
    return {entry.name: verdict for entry in entries if (verdict := judge_entry(entry, device))}


if __name__ == "__main__":
    judged = judge_entries(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
    for entry_name, (its_verdict, why) in judged.items():
        if its_verdict != RIGHT:
            print(its_verdict, entry_name, why)
    print(dict(Counter(verdict for verdict, _ in judged.values())))
