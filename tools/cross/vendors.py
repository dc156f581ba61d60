"""Compile the pipelines of real models' layers with Mesa's compilers, and print their registers and spills.

Each driver runs over one of Mesa's stand-ins for a kernel driver, which execute nothing. It fails if a
pipeline spills more than KNOWN_SPILLS allows.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cross.debian import Archive


@dataclass(frozen=True)
class Vendor:
    processor: str
    driver: str
    shim: str
    variable: str  # which chooses the GPU
    # Patterns for the names of its statistics.
    registers: str
    spills: str


AMD = Vendor("x86_64", "radeon", "amdgpu", "AMDGPU_GPU_ID", "VGPRs", "Spilled VGPRs|Scratch size")
INTEL = Vendor("x86_64", "intel", "intel", "INTEL_STUB_GPU_PLATFORM", "Max live registers", "Spill Count")
QUALCOMM = Vendor("aarch64", "freedreno", "freedreno", "FD_GPU_ID", "Registers used", "STP Count")
ARM = Vendor("aarch64", "panfrost", "panfrost", "PAN_GPU_ID", "registers", "spills")
GPUS = {
    "rdna3": (AMD, "navi31"),
    "rdna2": (AMD, "navi21"),
    "polaris": (AMD, "polaris10"),
    "xe": (INTEL, "tgl"),
    "arc": (INTEL, "dg2"),
    "adreno": (QUALCOMM, "740"),
    "mali": (ARM, "a867"),
}
DEBIAN_NAMES = {"x86_64": "amd64", "aarch64": "arm64"}
# The most that any pipeline of a GPU and a shader may spill. docs/contributing/vendors.md gives the reasons.
KNOWN_SPILLS: dict[tuple[str, str], int] = {("mali", "matvec_subgroups"): 5}
# Mali's driver gives no statistics, but its compiler prints this.
MALI_LINE = re.compile(r"(\d+) threads.* (\d+):\d+ spills:fills")


def intel_shim(tools: Path) -> Path:
    library = tools / "vendors/lib/libintel_noop_drm_shim.so"
    if library.exists():
        return library
    print("Building Mesa's stand-in for Intel's kernel driver", file=sys.stderr)
    target = f"src/intel/tools/{library.name}"
    options = ["-Dtools=drm-shim,intel", "-Dopengl=false", "-Dbuildtype=plain"]
    options += [f"-D{name}=" for name in ("gallium-drivers", "vulkan-drivers", "platforms")]
    options += [f"-D{name}=disabled" for name in ("glx", "egl", "gbm", "gles1", "gles2", "llvm", "zstd")]
    variables = os.environ | {"PATH": f"{tools}/vendors/bin:{os.environ['PATH']}", "CC": "gcc", "CXX": "g++"}
    variables |= {"PKG_CONFIG_PATH": f"{tools}/vendors/lib/pkgconfig"}
    source = Archive(tools).source("mesa")
    with tempfile.TemporaryDirectory() as scratch:
        for command in ["meson", "setup", scratch, str(source), *options], ["ninja", "-C", scratch, target]:
            result = subprocess.run(command, env=variables, capture_output=True, text=True)
            if result.returncode != 0:
                raise SystemExit(result.stdout[-3000:] + result.stderr[-3000:])
        shutil.copyfile(Path(scratch, target), library)
    return library


def run_probe(gpu: str, options: argparse.Namespace) -> str:
    vendor, chip = GPUS[gpu]
    root = options.tools / f"mesa-{DEBIAN_NAMES[vendor.processor]}"
    libraries = root / f"usr/lib/{vendor.processor}-linux-gnu"
    shim = intel_shim(options.tools) if vendor == INTEL else libraries / f"lib{vendor.shim}_noop_drm_shim.so"
    (driver,) = root.glob(f"usr/share/vulkan/icd.d/{vendor.driver}_icd*.json")
    (loader,) = libraries.glob("ld-linux*")
    # The drivers need the C library that they came with.
    command = [loader, "--library-path", libraries, "--preload", shim]
    if vendor.processor == "x86_64":
        command.append(options.build / "tests/vendor_probe")
    else:
        emulator = options.tools / "arm/bin/qemu-execve-aarch64"
        command = [emulator, *command, f"{options.build}-linux-arm64/tests/vendor_probe"]
    variables = {
        vendor.variable: chip,
        "VK_DRIVER_FILES": str(driver),
        "INGOT_VULKAN_STATISTICS": "1",
        "MESA_SHADER_CACHE_DISABLE": "true",
        "PAN_I_WANT_A_BROKEN_VULKAN_DRIVER": "1",
        "BIFROST_MESA_DEBUG": "shaderdb",
    }
    command += [options.shapes, *options.only]
    result = subprocess.run(
        command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if result.returncode != 0:
        raise SystemExit(
            f"the probe ended with status {result.returncode} on {gpu}:\n{result.stdout[-2000:]}"
        )
    return result.stdout


def read_pipelines(printed: str, vendor: Vendor) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The device, and the pipelines with their `registers` and `spills`."""
    lines, last_printed = [], {}
    for line in printed.splitlines():
        if found := MALI_LINE.search(line):
            last_printed = {"registers": 64 // int(found[1]), "spills": int(found[2])}
        elif line.startswith("{"):
            lines.append(json.loads(line))
            lines[-1]["statistics"] = lines[-1].get("statistics", {}) | last_printed
            last_printed = {}
    device, *pipelines = lines
    for pipeline in pipelines:
        for key, pattern in ("registers", vendor.registers), ("spills", vendor.spills):
            values = [value for name, value in pipeline["statistics"].items() if re.fullmatch(pattern, name)]
            if not values:
                raise SystemExit(f"this did not build, or its statistics have no '{pattern}': {pipeline}")
            pipeline[key] = next((value for value in values if value > 0), 0)
    return device, pipelines


def passes(gpu: str, options: argparse.Namespace) -> bool:
    device, pipelines = read_pipelines(run_probe(gpu, options), GPUS[gpu][0])
    text = f"\n{gpu}: {device['name']}, {device['driver']}; subgroups of {device['subgroup_size']}\n"
    text += f"  {'shader':<28}{'pipelines':>10}{'registers':>10}{'spilling':>10}{'worst':>7}\n"
    is_good = True
    for shader in sorted({pipeline["shader"] for pipeline in pipelines}):
        own = [pipeline for pipeline in pipelines if pipeline["shader"] == shader]
        spilling = [pipeline for pipeline in own if pipeline["spills"] > 0]
        registers, worst = (max(pipeline[key] for pipeline in own) for key in ("registers", "spills"))
        text += f"  {shader:<28}{len(own):>10}{registers:>10}{len(spilling):>10}{worst:>7}\n"
        if worst > KNOWN_SPILLS.get((gpu, shader), 0):
            is_good = False
            text += "".join(
                f"    {each['spills']} in {each['workload']}, with {each['constants']}\n"
                for each in spilling[:4]
            )
    print(text, end="", flush=True)
    return is_good


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev devices vendors", description=__doc__)
    for folder in "tools", "build":
        parser.add_argument(f"--{folder}", type=lambda name: Path(name).resolve(), help=argparse.SUPPRESS)
    parser.add_argument("--gpus", default=",".join(GPUS), help="default: %(default)s")
    parser.add_argument("--shapes", default="{}", help='changes to the tuning, such as {"dot_threads": 128}')
    parser.add_argument(
        "--only", nargs="+", default=[], help="starts of workloads' names, such as 'decode 8b'"
    )
    options = parser.parse_args()
    gpus = options.gpus.split(",")
    if unknown := set(gpus) - set(GPUS):
        parser.error(f"there is no GPU called {unknown.pop()}. Choose from {', '.join(GPUS)}")
    if any(GPUS[gpu][0] == INTEL for gpu in gpus):
        intel_shim(options.tools)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda gpu: passes(gpu, options), gpus))
    print(f"\n{results.count(True)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
