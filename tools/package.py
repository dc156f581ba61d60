"""Make the archive and the wheel from a finished build.

Usage: package.py BUILD_FOLDER TOOLCHAIN OUTPUT_FOLDER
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
from pathlib import Path

from bundle import bundle, run

ROOT = Path(__file__).resolve().parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
(VERSION,) = re.findall(r"project\(Ingot VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())
# The toolchain's sysroot sets the oldest glibc.
WHEEL_TAG = f"py3-none-manylinux_2_28_{platform.machine()}"
LARGEST_ARCHIVE = 25_000_000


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


def write_archive(prefix: Path, folder: Path) -> Path:
    def without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    name = f"ingot-{VERSION}-linux-{platform.machine()}"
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


def write_wheel(prefix: Path, folder: Path) -> Path:
    name = f"{PROJECT['name']}-{VERSION}"
    information = f"{name}.dist-info"
    files = (
        files_under(ROOT / "python", ["**/*.py", "ingot/py.typed"], "")
        | files_under(prefix, ["bin/ingot", "lib/libingot.so.1", "lib/ingot/*"], "ingot/")
        | files_under(prefix / "share", ["licenses/**/*"], f"{information}/")
    )
    scripts = "".join(f"{command} = {function}\n" for command, function in PROJECT["scripts"].items())
    texts = {
        "METADATA": metadata(),
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: ingot\nRoot-Is-Purelib: false\nTag: {WHEEL_TAG}\n",
        "entry_points.txt": "[console_scripts]\n" + scripts,
    }
    contents = {member: file.read_bytes() for member, file in files.items()}
    contents |= {f"{information}/{member}": text.encode() for member, text in texts.items()}
    record = ""
    for member, data in contents.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        record += f"{member},sha256={digest},{len(data)}\n"
    contents[f"{information}/RECORD"] = f"{record}{information}/RECORD,,\n".encode()

    path = folder / f"{name}-{WHEEL_TAG}.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for member, data in contents.items():
            entry = zipfile.ZipInfo(member)
            entry.external_attr = (0o100755 if member.startswith("ingot/bin/") else 0o100644) << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return path


def main(build: Path, toolchain: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        prefix = Path(scratch, "prefix")
        run("cmake", "--install", build, "--prefix", prefix, "--component", "main")
        bundle(prefix, toolchain)
        for path in write_archive(prefix, folder), write_wheel(prefix, folder):
            print(f"{path}: {path.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
