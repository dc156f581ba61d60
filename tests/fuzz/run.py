"""Fuzzes each target until it has had its share of processor time, or has found something."""

import argparse
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
sys.path += [
    str(HERE.parents[1] / folder)
    for folder in ("tests/python/support", "tests/python/text", "tests/python/checkpoints", "bench")
]

import seeds  # noqa: E402

# A refusal must be quick and small, even at the sanitizers' cost.
CAPS = ["-timeout=120", "-rss_limit_mb=4096", "-malloc_limit_mb=1024"]


def seeded_corpus(folder, target):
    corpus = folder / "corpus"
    if not corpus.exists():
        inputs = list(seeds.MAKERS[target]())
        corpus.mkdir(parents=True)
        for index, contents in enumerate(inputs):
            (corpus / f"seed-{index}").write_bytes(contents)
    return corpus


def seconds_used():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def fuzz(build, target, seconds):
    folder = build / "fuzz" / target
    corpus = seeded_corpus(folder, target)
    longest = max(path.stat().st_size for path in corpus.glob("seed-*")) + 2048
    command = [build / "fuzzer", f"--target={target}", corpus, f"-max_len={longest}", *CAPS]
    end = seconds_used() + seconds
    while (left := end - seconds_used()) > 0:
        with (folder / "log").open("w") as log:
            result = subprocess.run([*command, f"-max_total_time={int(left) + 1}"], cwd=folder, stderr=log)
        if result.returncode != 0:
            print(f"{target}: a finding. See {folder / 'log'}", flush=True)
            return False
    print(f"{target}: nothing in {seconds:.0f} s", flush=True)
    return True


def main():
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", choices=list(seeds.MAKERS), help="default: all")
    parser.add_argument("--minutes", type=float, default=10, help="for each target (default: 10)")
    arguments = parser.parse_args()
    build = Path(os.environ["INGOT_BUILD"])
    clean = [fuzz(build, target, 60 * arguments.minutes) for target in arguments.targets or seeds.MAKERS]
    shutil.rmtree(seeds.WORK)
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
