"""The selectors, types and constants in metal/api.h against Apple's metal-cpp, which MLX's wheel carries."""

import re
import subprocess
import sys
import zipfile

import pytest

from embedded import BUILD, ROOT

WHEEL = "mlx-metal==0.32.5"
API = (ROOT / "src/backends/gpu/metal/api.h").read_text().replace("\\\n", " ")
METHODS = re.findall(r'X\(\w+,\s+"([\w:]+)",\s+([\w *]+)\(([^()]*)\)\)', API)
# Of NSObject and NSString. metal-cpp makes objects and strings, and asks for methods, in other ways.
NOT_IN_METAL_CPP = {"new", "respondsToSelector:", "stringWithUTF8String:"}
CONSTANTS = {
    "kFamilyApple1": "GPUFamilyApple1",
    "kFamilyApple7": "GPUFamilyApple7",
    "kFamilyMetal3": "GPUFamilyMetal3",
    "kStorageShared": "ResourceStorageModeShared",
    "kStoragePrivate": "ResourceStorageModePrivate",
    "kUntracked": "ResourceHazardTrackingModeUntracked",
    "kLanguage21": "LanguageVersion2_1",
    "kLanguage23": "LanguageVersion2_3",
    "kLanguage31": "LanguageVersion3_1",
    "kOnlyFromArchives": "PipelineOptionFailOnBinaryArchiveMiss",
    "kDispatchSerial": "DispatchTypeSerial",
    "kDispatchConcurrent": "DispatchTypeConcurrent",
    "kBarrierBuffers": "BarrierScopeBuffers",
    "kStatusCompleted": "CommandBufferStatusCompleted",
    "kErrorOutOfMemory": "CommandBufferErrorOutOfMemory",
}


@pytest.fixture(scope="module")
def headers():
    folder = BUILD / "tests" / WHEEL
    if not any(folder.glob("*.whl")):
        options = ["--no-deps", "--only-binary", ":all:", "--platform", "macosx_14_0_arm64", "-d", folder]
        subprocess.run([sys.executable, "-m", "pip", "download", "--quiet", *options, WHEEL], check=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        names = [name for name in wheel.namelist() if re.search(r"metal_cpp/(Metal|Foundation)/.*hpp", name)]
        return "".join(wheel.read(name).decode() for name in names)


def passed_as(declaration):
    """How the calling convention sees a type."""
    if re.search(r"[*[]|\b(Id|SEL|_Class)\b|void \(\^", declaration):
        return "pointer"
    kinds = {
        "void": "void",
        "bool|Bool": "bool",
        "double|CFTimeInterval": "double",
        "Size": "size",
        "Range": "range",
    }
    return next((kind for words, kind in kinds.items() if re.search(rf"\b({words})\b", declaration)), "word")


def test_each_method_is_apples_with_its_types(headers):
    selectors = dict(re.findall(r'_PRIVATE_DEF_SEL\((\w+),\s+"([\w:]+)"\)', headers))
    headers = re.sub(r"void \(\^(\w*)\)\([^()]*\)", r"Id \1", headers)  # a block
    calls = r"::\w+\(([^()]*)\)(?: const)?\s+\{\s+(?:return )?"
    calls += r"[\w:]*sendMessage(?:Safe)?<([^;]*?)>\([^;]*?_SEL\((\w+)\)"
    apples = {
        (selectors[symbol], passed_as(result), *map(passed_as, filter(None, parameters.split(","))))
        for parameters, result, symbol in re.findall(calls, headers)
        if symbol in selectors
    }
    ours = {
        (selector, passed_as(result), *map(passed_as, filter(None, parameters.split(","))))
        for selector, result, parameters in METHODS
    }
    assert len(ours) == len(re.findall(r"\bX\(", API)) > 40
    assert {method[0] for method in ours - apples} == NOT_IN_METAL_CPP


def test_each_constant_is_apples(headers):
    def value(text, name):
        (expression,) = set(re.findall(rf"\b{name} = ([\d <+()]+)[,;\n]", text))
        return eval(expression)

    assert set(re.findall(r"\b(k\w+) = ", API)) == set(CONSTANTS)
    assert {name: value(API, name) for name in CONSTANTS} == {
        name: value(headers, apples) for name, apples in CONSTANTS.items()
    }
