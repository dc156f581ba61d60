"""Write a target's compilers, and build the libraries that it links, in TOOLS/cross-TARGET.

Usage: python -m cross.libraries TOOLS TARGET [--compilers-only]
"""

import importlib.util
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from cross.debian import Archive
from cross.recipes import HEADER_PACKAGES, MACOS, RECIPES, Recipe

ROOT = Path(__file__).resolve().parents[2]
# By zig's names: the system, and its oldest processor.
ZIG_TARGETS = {
    "macos-arm64": ("aarch64-macos.11.0", "apple_m1"),
    "macos-x86_64": ("x86_64-macos.11.0", "core2"),
    "windows": ("x86_64-windows-gnu", "x86_64"),
    "arm64-musl": ("aarch64-linux-musl", "generic"),
}
COMPILER = """\
#!/usr/bin/env bash
arguments=()
for argument in "$@"; do
  case $argument in
    -march=armv8.2-a+*) arguments+=("-mcpu={processor}+v8_2a${{argument#-march=armv8.2-a}}") ;;
    *) arguments+=("$argument") ;;
  esac
done
# Unless it is told otherwise, zig adds debugging information, and traps to unoptimized code.
exec {zig} {driver} -target {triple} -mcpu={processor} -g0 -fno-sanitize=undefined "${{arguments[@]}}"
"""


def zig_folder() -> Path:
    package = importlib.util.find_spec("ziglang")
    assert package is not None and package.origin is not None
    return Path(package.origin).resolve().parent


def write_compilers(prefix: Path, target: str) -> None:
    triple, processor = ZIG_TARGETS[target]
    zig = shlex.quote(str(zig_folder() / "zig"))
    if target in MACOS:  # whose math.h takes a part of this header, after which libc++ skips the rest
        triple += " -include float.h -include __float_infinity_nan.h"
        # zig's linker ignores a list of exports, so all is hidden but what ingot.h's pragma shows. The macros
        # undo the attribute and the assembler's directive with which other libraries would show their own.
        triple += " -fvisibility=hidden '-Dvisibility(kind)=' -Dglobl=private_extern"
    scripts = {
        name: COMPILER.format(zig=zig, driver=driver, triple=triple, processor=processor)
        for name, driver in (("clang", "cc"), ("clang++", "c++"))
    }
    scripts |= {name: f'#!/bin/sh\nexec {zig} {name} "$@"\n' for name in ("ar", "ranlib", "rc")}
    (prefix / "tools").mkdir(parents=True, exist_ok=True)
    for name, text in scripts.items():
        script = prefix / "tools" / name
        if not script.exists() or script.read_text() != text:  # a new date would empty the compiler's cache
            script.write_text(text)
            script.chmod(0o755)


def copy_headers(toolchain: Path, prefix: Path) -> None:
    """The toolchain's whole folder would bring headers that describe Linux."""
    for record in toolchain.glob("conda-meta/*.json"):
        package = json.loads(record.read_text())
        if package["name"] not in HEADER_PACKAGES:
            continue
        for name in package["files"]:
            if name.startswith(("include/", "share/cmake/")) and not (prefix / name).exists():
                (prefix / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(toolchain / name, prefix / name)


def version_of(source: Path) -> str:
    heading = (source / "debian/changelog").read_text(errors="replace").partition(")")[0]
    return heading.partition("(")[2].rpartition(":")[2]


def plain_project(recipe: Recipe, source: Path, scratch: Path) -> None:
    """For a library whose own build does more harm than good."""
    files = " ".join(f'"{file}"' for file in sorted(source.glob(recipe.sources)))
    headers = " ".join(f'"{source / name}"' for name in recipe.headers.split())
    flags = " ".join(f'"{flag.replace("-I", f"-I{source}/")}"' for flag in recipe.options.split())
    (scratch / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.25)
        project({recipe.name} C)
        add_library({recipe.name} STATIC {files})
        target_compile_options({recipe.name} PRIVATE {flags})
        install(TARGETS {recipe.name})
        install(FILES {headers} DESTINATION include/{recipe.header_folder})
    """)


def describe_for_pkg_config(recipe: Recipe, source: Path, prefix: Path) -> None:
    (prefix / "lib/pkgconfig").mkdir(exist_ok=True)
    (prefix / f"lib/pkgconfig/{recipe.module}.pc").write_text(
        f"Name: {recipe.name}\nDescription:\nVersion: {version_of(source)}\n"
        f"Cflags: -I${{pcfiledir}}/../../include\nLibs: -L${{pcfiledir}}/.. -l{recipe.name}\n"
    )


def commands_for(recipe: Recipe, source: Path, scratch: Path, prefix: Path, target: str) -> list[list[str]]:
    if recipe.method == "configure":
        tools = prefix / "tools"
        configure = [
            str(source / "configure"),
            f"--host={ZIG_TARGETS[target][0].split('-')[0]}-apple-darwin",
            *(f"--prefix={prefix}", "--disable-shared", "--disable-dependency-tracking"),
            *(f"CC={tools}/clang", f"AR={tools}/ar", f"RANLIB={tools}/ranlib", "CFLAGS=-O2"),
            *(f"CPPFLAGS=-I{prefix}/include", f"LDFLAGS=-L{prefix}/lib"),
        ]
        return [configure + recipe.options.split(), ["make", f"-j{os.cpu_count()}", "install"]]
    settings = {
        "CMAKE_TOOLCHAIN_FILE": ROOT / "cmake" / ("android.cmake" if target == "android" else "zig.cmake"),
        "INGOT_TARGET": target,
        "INGOT_LIBRARIES": prefix,
        "CMAKE_INSTALL_PREFIX": prefix,
        "CMAKE_INSTALL_LIBDIR:STRING": "lib",
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_C_FLAGS_RELEASE": "-O2 -DNDEBUG -DFLAC__NO_DLL",
        "CMAKE_CXX_FLAGS_RELEASE": "-O1 -DNDEBUG",
        "CMAKE_POSITION_INDEPENDENT_CODE": "ON",
        "CMAKE_POLICY_VERSION_MINIMUM": "3.5",
        "CMAKE_NO_SYSTEM_FROM_IMPORTED": "ON",  # or zig's own zlib.h would come first
        "BUILD_SHARED_LIBS": "OFF",
        "BUILD_TESTING": "OFF",
    }
    options = [f"-D{name}={value}" for name, value in settings.items()]
    if recipe.method == "plain":
        plain_project(recipe, source, scratch)
        source = scratch
    else:
        options += recipe.options.split()
    return [
        ["cmake", "-GNinja", "-S", str(source / recipe.folder), "-B", ".", *options],
        ["ninja", "install"],
    ]


def build(recipe: Recipe, archive: Archive, prefix: Path, target: str) -> None:
    licence = prefix / "licenses" / recipe.package
    mark = licence / "recipe"
    if mark.exists() and mark.read_text() == repr(recipe):
        return
    print(f"Building {recipe.package} for {target}", file=sys.stderr)
    source = archive.source(recipe.package, recipe.patched)
    with tempfile.TemporaryDirectory() as scratch:
        for command in commands_for(recipe, source, Path(scratch), prefix, target):
            result = subprocess.run(command, cwd=scratch, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
            if result.returncode != 0:
                sys.stderr.buffer.write(result.stdout[-5000:])
                raise SystemExit(f"{recipe.package} does not build for {target}")
    if recipe.module:
        describe_for_pkg_config(recipe, source, prefix)
    licence.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source / "debian/copyright", licence / "copyright")
    (licence / "version").write_text(version_of(source))
    mark.write_text(repr(recipe))


def main(tools: Path, target: str, compilers_only: bool) -> None:
    prefix = tools / f"cross-{target}"
    if target in ZIG_TARGETS:
        write_compilers(prefix, target)
    copy_headers(tools / "build", prefix)
    if compilers_only:
        return
    if target in MACOS:
        shutil.copytree(Path(__file__).parent / "macos", prefix, dirs_exist_ok=True)
    archive = Archive(tools)
    for recipe in RECIPES:
        if target in recipe.targets:
            build(recipe, archive, prefix, target)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve(), sys.argv[2], "--compilers-only" in sys.argv)
