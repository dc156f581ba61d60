"""Make the archive and the wheel from a finished build.

Usage: package.py BUILD_FOLDER TOOLS OUTPUT_FOLDER [TARGET]
"""

import base64
import hashlib
import platform
import re
import sys
import tarfile
import tempfile
import tomllib
import zipfile
from dataclasses import dataclass
from pathlib import Path

from bundle import bundle, run
from cross.macho import exported_names
from cross.notices import add_licences
from cross.recipes import MACOS

ROOT = Path(__file__).resolve().parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
(VERSION,) = re.findall(r"project\(Ingot VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())
LARGEST_ARCHIVE = 50_000_000
# zig's linker adds the first two to every library. The others are libc++'s weak operators new and delete,
# which a program may replace in any library.
ALWAYS_EXPORTED = re.compile(r"___dso_handle|__mh_dylib_header|__Z(nw|na|dl|da).*")


@dataclass(frozen=True)
class System:
    name: str
    wheel_platform: str
    in_wheel: tuple[str, ...]


# The toolchain's sysroot sets the oldest glibc.
NATIVE = System(
    f"linux-{platform.machine()}",
    f"manylinux_2_28_{platform.machine()}",
    ("bin/ingot", "lib/libingot.so.1", "lib/ingot/*"),
)
CROSS = {
    "macos-arm64": System("macos-arm64", "macosx_11_0_arm64", ("bin/ingot", "lib/libingot.1.dylib")),
    "macos-x86_64": System("macos-x86_64", "macosx_11_0_x86_64", ("bin/ingot", "lib/libingot.1.dylib")),
    "windows": System("windows-x86_64", "win_amd64", ("bin/*",)),
}


def metadata() -> str:
    lines = [
        "Metadata-Version: 2.4",
        f"Name: {PROJECT['name']}",
        f"Version: {VERSION}",
        f"Summary: {PROJECT['description']}",
        f"License-Expression: {PROJECT['license']}",
        f"Requires-Python: {PROJECT['requires-python']}",
        *(f"Requires-Dist: {requirement}" for requirement in PROJECT["dependencies"]),
    ]
    return "\n".join(lines) + "\n"


def write_archive(prefix: Path, folder: Path, system: System) -> Path:
    def without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    name = f"ingot-{VERSION}-{system.name}"
    if system == CROSS["windows"]:
        path = folder / f"{name}.zip"
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as zipped:
            for member, file in files_under(prefix, ["**/*"], f"{name}/").items():
                zipped.write(file, member)
    else:
        path = folder / f"{name}.tar.gz"
        with tarfile.open(path, "w:gz", compresslevel=6) as archive:
            archive.add(prefix, name, filter=without_owner)
    if path.stat().st_size > LARGEST_ARCHIVE:
        raise SystemExit(
            f"{path} has grown past {LARGEST_ARCHIVE:,} bytes. Look for a heavy new library in it"
        )
    return path


def files_under(folder: Path, patterns: list[str], target: str) -> dict[str, Path]:
    found = [file for pattern in patterns for file in sorted(folder.glob(pattern)) if file.is_file()]
    return {target + file.relative_to(folder).as_posix(): file for file in found}


def write_wheel(prefix: Path, folder: Path, system: System) -> Path:
    tag = f"py3-none-{system.wheel_platform}"
    name = f"{PROJECT['name']}-{VERSION}"
    information = f"{name}.dist-info"
    files = (
        files_under(ROOT / "python", ["**/*.py", "ingot/py.typed"], "")
        | files_under(prefix, list(system.in_wheel), "ingot/")
        | files_under(prefix / "share", ["licenses/**/*"], f"{information}/")
    )
    scripts = "".join(f"{command} = {function}\n" for command, function in PROJECT["scripts"].items())
    texts = {
        "METADATA": metadata(),
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: ingot\nRoot-Is-Purelib: false\nTag: {tag}\n",
        "entry_points.txt": "[console_scripts]\n" + scripts,
    }
    contents = {member: file.read_bytes() for member, file in files.items()}
    contents |= {f"{information}/{member}": text.encode() for member, text in texts.items()}
    record = ""
    for member, data in contents.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        record += f"{member},sha256={digest},{len(data)}\n"
    contents[f"{information}/RECORD"] = f"{record}{information}/RECORD,,\n".encode()

    path = folder / f"{name}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for member, data in contents.items():
            entry = zipfile.ZipInfo(member)
            entry.external_attr = (0o100755 if member.startswith("ingot/bin/") else 0o100644) << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return path


def check_exports(build: Path, library: Path) -> None:
    """Any other name could be bound to its namesake in the program around the library."""
    exported = {name for name in exported_names(library) if not ALWAYS_EXPORTED.fullmatch(name)}
    differing = exported ^ set((build / "src/api/exports.txt").read_text().split())
    if differing:
        raise SystemExit(
            f"{library.name} and ingot.h differ in {len(differing)} names: {sorted(differing)[:20]}"
        )


def main(build: Path, tools: Path, folder: Path, target: str | None) -> None:
    system = CROSS[target] if target else NATIVE
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        prefix = Path(scratch, "prefix")
        run("cmake", "--install", build, "--prefix", prefix, "--component", "main")
        if target:
            add_licences(prefix, tools, target)
        else:
            bundle(prefix, tools / "build")
        if target in MACOS:
            check_exports(build, prefix / "lib/libingot.1.dylib")
        for path in write_archive(prefix, folder, system), write_wheel(prefix, folder, system):
            print(f"{path}: {path.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    if len(sys.argv) not in (4, 5):
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]), next(iter(sys.argv[4:]), None))
