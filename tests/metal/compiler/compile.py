"""The stand-in's Metal compiler: compile.py SOURCE VERSION LIBRARY, where VERSION is 210 for MSL 2.1.

It first checks the source as it stands, as C++ for OpenCL, whose address spaces follow nearly the same rules.
Then it compiles it for the CPU. There the macros CONSTANT_N become variables, so that one library serves
every pipeline of a shader, and pointers and arrays become types that check their bounds.
"""

import itertools
import re
import shutil
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent
CLANG = shutil.which("clang++-22") or "clang++"
SPACE = "(?:device|threadgroup|thread|constant)"
SANITIZERS = "array-bounds,vla-bound,shift-exponent,integer-divide-by-zero,signed-integer-overflow,return"
# Arrays in a struct cannot vary in size, so they get this one.
MEMBER_ELEMENTS = 8

ATTRIBUTES = {
    "threadgroup_position_in_grid": "uint3{gpu->group[0], gpu->group[1], gpu->group[2]}",
    "threadgroups_per_grid": "uint3{gpu->groups[0], gpu->groups[1], gpu->groups[2]}",
    "thread_position_in_threadgroup": "uint3{gpu->thread->index, 0, 0}",
    "thread_position_in_grid": (
        "uint3{gpu->group[0] * gpu->threads + gpu->thread->index, gpu->group[1], gpu->group[2]}"
    ),
    "thread_index_in_simdgroup": "gpu->thread->lane",
    "simdgroup_index_in_threadgroup": "gpu->thread->team",
}
KERNEL = re.compile(r"\[\[max_total_threads_per_threadgroup\((\w+)\)\]\] kernel void (\w+)\((.*?)\) \{", re.S)


def clang(source: str, version: str, *flags: str) -> None:
    common = ["-isystem", str(FOLDER), f"-D__METAL_VERSION__={version}", "-flax-vector-conversions=none"]
    if subprocess.run([CLANG, *common, *flags, "-"], input=source, text=True, check=False).returncode != 0:
        sys.exit(1)


def with_constructors(source: str) -> str:
    """Turns float4(...) into a call. Macros do it, since the prelude's own macros make some of the calls."""
    elements = {"bool": "standin::Truth"} | {name: name for name in ("half", "float", "int", "uint", "ulong")}
    macros = "".join(
        f"#define {name}{size}(...) standin::construct<{element}, {size}>(__VA_ARGS__)\n"
        for name, element in elements.items()
        for size in (2, 3, 4)
    )
    source = source.replace(" (&", " NO_CALL (&").replace("#include <metal_stdlib>", "")
    return f"#include <metal_stdlib>\n#define NO_CALL\n{macros}#line 1\n{source}"


def check_as_written(source: str, version: str) -> None:
    spaces = {"device": "__global", "threadgroup": "__local", "thread": "__private", "constant": "__constant"}
    source = re.sub(rf"\b{SPACE}\b", lambda space: spaces[space[0]], source)
    source = KERNEL.sub(r"kernel void \2(\3) {", source)
    flags = ["-x", "clcpp", "-cl-std=clc++2021", "-cl-no-stdinc", "--target=spir64"]
    # MSL 2 is C++14.
    errors = ["-Werror=pre-c++17-compat", "-Werror=pre-c++20-compat", "-Werror=uninitialized"]
    quiet = ["-Wno-unknown-attributes", "-Wno-undefined-inline", "-Wno-shift-op-parentheses"]
    clang(with_constructors(source), version, *flags, *errors, *quiet, "-fsyntax-only")


class Program:
    """Rewrites a kernel into C++ that takes its constants at run time."""

    def __init__(self, source: str) -> None:
        self.variables: list[str] = []
        self.settings: list[str] = []  # the statements that give the constants their values
        self.varying: set[str] = set()
        source = re.sub(r'_Pragma\("[^"]*"\)|__attribute__\(\(always_inline\)\)', "", source)
        defaults = r"#ifndef (CONSTANT_(\d+))\n#define \1 (.*)\n#endif"
        source = re.sub(defaults, r"#define \1 (\2 < count_ ? constants_[\2] : \3)", source)
        source = re.sub(r"constant constexpr (\w+) ([^;]*);", self.constant, source)
        source = re.sub(r"^struct (?!Invocation|Parameters)\w+ \{[^}]*\};", self.struct, source, flags=re.M)
        source = re.sub(rf"(const )?{SPACE} (\w+) \(&(\w+)\)((?:\[[^]]*\])+)", self.reference, source)
        source = re.sub(r"^  threadgroup (\w+) (\w+)((?:\[[^]]*\])*);", self.shared, source, flags=re.M)
        source = re.sub(r"(const )?(?:device|threadgroup) ([\w:]+)\*", r"standin::Span<\1\2>", source)
        source = re.sub(rf"\b{SPACE} ", "", source)
        # Overloads that differed only in an address space are now the same.
        self.source = "\n\n".join(text for text, _ in itertools.groupby(source.split("\n\n")))

    def varies(self, expression: str) -> bool:
        return any(
            name in self.varying or name.startswith("CONSTANT_") for name in re.findall(r"\w+", expression)
        )

    def constant(self, match: re.Match[str]) -> str:
        if not self.varies(match[2]):
            return f"constexpr {match[1]} {match[2]};"
        names = re.findall(r"(\w+) = ", match[2])
        self.varying.update(names)
        self.settings.append(f"{match[2]};")
        return f"static {match[1]} {', '.join(names)};"

    def variable(self, expression: str) -> str:
        name = f"value_{len(self.variables)}"
        self.variables.append(name)
        self.settings.append(f"{name} = {expression};")
        return name

    def struct(self, match: re.Match[str]) -> str:
        return re.sub(
            r"\[([^]]*)\]", lambda s: f"[{MEMBER_ELEMENTS}]" if self.varies(s[1]) else s[0], match[0]
        )

    def reference(self, match: re.Match[str]) -> str:
        sizes = ", ".join(self.variable(size) for size in match[4][1:-1].split("]["))
        return f"standin::Array<{match[1] or ''}{match[2]}, {sizes}> {match[3]}"

    def shared(self, match: re.Match[str]) -> str:
        count = match[3].replace("[", "(").replace("]", ") * ") + "1"
        start = self.variable(f"standin::reserve<{match[1]}>(used_, {count})")
        pointer = f"reinterpret_cast<{match[1]}*>(standin::gpu->threadgroup_memory + {start})"
        return f"  auto* {match[2]} = {pointer};" if match[3] else f"  auto& {match[2]} = *{pointer};"

    def library(self) -> str:
        kernel = KERNEL.search(self.source)
        if kernel is None or kernel[1] != "CONSTANT_0":
            sys.exit("error: the stand-in wants one kernel, whose most threads are CONSTANT_0")
        arguments, buffers = [], 0
        for declaration, attribute, slot in re.findall(r"([^,[]*)\[\[(\w+)(?:\((\d+)\))?\]\]", kernel[3]):
            if attribute != "buffer":
                arguments.append(ATTRIBUTES[attribute])
                continue
            buffers |= 1 << int(slot)
            memory = f"gpu->buffers[{slot}]"
            struct = re.search(r"([\w:]+)&", declaration)
            arguments.append(f"Span<{struct[1]}>({memory})[0]" if struct else memory)
        parameters = re.sub(r"\[\[.*?\]\]", "", kernel[3])
        head = f"static void {kernel[2]}({parameters}) {{"
        uses_simd, uses_matrices = (int(name in self.source) for name in ("simd", "simdgroup_matrix"))
        return f"""{"".join(f"static unsigned {name}; " for name in self.variables)}
{with_constructors(self.source.replace(kernel[0], head))}
namespace glsl {{
static standin::Limits configure_(standin::Gpu* gpu_, const uint* constants_, uint count_) {{
  standin::gpu = gpu_;
  uint used_ = 0;
  {" ".join(self.settings)}
  return {{constants_[0], used_}};
}}
}}
namespace standin {{
static void run() {{ {kernel[2]}({", ".join(arguments)}); }}
extern "C" __attribute__((visibility("default"))) const Kernel standin_kernel = {{
    "{kernel[2]}", {buffers}, {uses_simd}, {uses_matrices}, glsl::configure_, run}};
}}
"""


def build(source: str, version: str, library: str) -> None:
    runtime = subprocess.check_output([CLANG, "-print-runtime-dir"], text=True).strip()
    flags = [
        "-x",
        "c++",
        "-std=c++20",
        "-O2",
        "-march=native",
        "-fno-math-errno",
        "-fno-strict-aliasing",
        "-w",
    ]
    flags += ["-fPIC", "-fvisibility=hidden", "-fno-exceptions", "-shared", "-nostdlib", "-fuse-ld=mold"]
    # Variables start as NaN or as a huge index, so that using one before it is set shows.
    flags += ["-ftrivial-auto-var-init=pattern", f"-fsanitize={SANITIZERS}", "-fno-sanitize-recover=all"]
    flags += ["-shared-libsan", "-fsanitize-link-runtime", f"-Wl,-rpath,{runtime}", "-o", library]
    clang(Program(source).library(), version, *flags)


def main(path: str, version: str, library: str) -> None:
    source = re.sub(r"//.*", "", Path(path).read_text())
    check_as_written(source, version)
    build(source, version, library)


if __name__ == "__main__":
    main(*sys.argv[1:])
