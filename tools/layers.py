"""Fail on an #include against the layers of docs/contributing/architecture.md, and on code outside src/os
that knows the operating system.

Usage: layers.py FILE...    (paths from the project's root, which is the working folder)
"""

import graphlib
import re
import sys
from pathlib import Path

# Each folder, with the subfolders that have no row, may include these and whatever they may.
USES: dict[str, list[str]] = {
    "include": [],
    "src/os": [],
    "src/os/posix": ["src/os"],
    "src/os/windows": ["src/os"],
    "src/base": ["src/os"],
    "src/quant": ["src/base"],
    "src/ir": ["src/quant"],
    "src/artifact": ["src/ir"],
    "src/text": ["src/base"],
    "src/text/grammar": ["src/text"],
    "src/audio": ["src/base"],
    "src/image": ["src/base"],
    "src/hub": ["src/base"],
    "src/runtime": ["src/ir"],
    "src/backends/reference": ["src/runtime"],
    "src/backends/cpu": ["src/runtime"],
    "src/backends/gpu": ["src/artifact", "src/runtime"],
    "src/backends/cuda": ["src/backends/gpu"],
    "src/backends/gpu/metal": ["src/backends/gpu"],
    "src/backends/gpu/vulkan": ["src/backends/gpu"],
    "src/conformance": ["src/backends/reference"],
    "src/backends": [
        "src/backends/cpu",
        "src/backends/cuda",
        "src/backends/gpu/metal",
        "src/backends/gpu/vulkan",
        "src/conformance",
    ],
    "src/compiler": [
        "src/artifact",
        "src/audio",
        "src/backends/cpu",
        "src/backends/reference",
        "src/image",
        "src/text",
    ],
    "src/engine": ["src/artifact", "src/audio", "src/image", "src/runtime", "src/text"],
    "src/tasks": ["src/engine"],
    "src/tasks/call": ["src/artifact", "src/runtime"],
    "src/tasks/chat": ["src/tasks", "src/text/grammar"],
    "src/tasks/embed": ["src/engine"],
    "src/tasks/speech": ["src/backends/cpu", "src/engine"],
    "src/model": [
        "src/backends",
        "src/compiler",
        "src/hub",
        "src/tasks/call",
        "src/tasks/chat",
        "src/tasks/embed",
        "src/tasks/speech",
    ],
    "src/api": ["include", "src/model"],
    "apps/server": ["src/model"],
    "apps/cli": ["apps/server"],
}
# These may include, beside each other, only what is named here, and not all that that may.
FRONT_ENDS = {"src/api", "apps/server", "apps/cli"}
FRONT_ENDS_USE = {"include", "src/model", "src/base", "src/os"}
ROOTS = [Path("src"), Path("apps"), Path("include")]
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')
SYSTEM_HEADER = re.compile(
    r"(sys|arpa|net|netinet|linux|asm|mach|mach-o|android|objc)/.*|csignal"
    r"|(dirent|dlfcn|fcntl|grp|histedit|ifaddrs|langinfo|libgen|malloc|netdb|poll|pthread|pwd|sched|semaphore"
    r"|signal|spawn|strings|syslog|termios|unistd|utime|conio|direct|io|process|win\w+|ws2\w+)\.h",
    re.IGNORECASE,
)
SYSTEM_CONDITION = re.compile(
    r"\s*#\s*(if|elif).*\b(__APPLE__|__ANDROID__|__linux__|__unix__|_WIN32|_WIN64)\b"
)
# The folders that implement src/os. The public headers must tell a system's linker what to export.
KNOW_THE_SYSTEM = {"src/os/posix", "src/os/windows", "include"}


def allowed_layers() -> dict[str, set[str]]:
    """Raises an error if the table has a cycle."""
    allowed: dict[str, set[str]] = {}
    for layer in graphlib.TopologicalSorter(USES).static_order():
        allowed[layer] = {layer}.union(*(allowed[used] for used in USES[layer]))
    for layer in FRONT_ENDS:
        allowed[layer] &= FRONT_ENDS | FRONT_ENDS_USE
    return allowed


def layer_of(file: Path) -> str | None:
    return next((str(folder) for folder in file.parents if str(folder) in USES), None)


def included_file(file: Path, name: str) -> Path | None:
    """None for a header of the system, of a library or of the build."""
    for folder in [file.parent, *ROOTS]:
        if (folder / name).is_file():
            return (folder / name).resolve().relative_to(Path.cwd())
    return None


def faults_in(file: Path, allowed: dict[str, set[str]]) -> list[str]:
    layer = layer_of(file)
    if layer is None:
        return [f"{file}: is in no layer. Give its folder a row in tools/layers.py"]
    faults = []
    for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), 1):
        include = INCLUDE.match(line)
        header = included_file(file, include[1]) if include else None
        if header and layer_of(header) not in allowed[layer]:
            faults.append(f"{file}:{number}: {layer} may not include {header}. See tools/layers.py")
        is_system_header = include and not header and SYSTEM_HEADER.fullmatch(include[1])
        if (is_system_header or SYSTEM_CONDITION.match(line)) and layer not in KNOW_THE_SYSTEM:
            faults.append(f"{file}:{number}: this knows the operating system. Use src/os, or add to it")
    return faults


def main() -> int:
    allowed = allowed_layers()
    faults = [fault for name in sys.argv[1:] for fault in faults_in(Path(name), allowed)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
