"""Hardware that `./dev devices` imitates. Each name may stand in INGOT_TEST_DEVICES, like a real device's."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass
class VulkanDriver:
    variables: dict[str, str]
    # Part of what `ingot doctor` must then say of the device.
    reports: dict[str, object]


def lavapipe(width):
    # In a shared cache, Mesa has been seen to reuse a shader of another width.
    cache = Path(__file__).parents[3] / ".env/shader-cache" / str(width)
    variables = {"LP_NATIVE_VECTOR_WIDTH": str(32 * width), "MESA_SHADER_CACHE_DIR": str(cache)}
    return VulkanDriver(variables, {"subgroup_size": width})


SWIFTSHADER = os.environ.get("INGOT_SWIFTSHADER", "/usr/lib/chromium/vk_swiftshader_icd.json")
# qemu's processors, and the variants that each must be given. They run tests/devices/runtime_probe.cpp.
ARM = {"cortex-a53": [], "cortex-a76": ["neon_dot"], "max": ["neon_bf16", "neon_dot", "neon_i8mm"]}
# The same with Android's kind of compiler and C++ library, without glibc, and with pages of 16 KiB.
ARM["android"] = ARM["max"]
# Rows of src/backends/gpu/tuning.cpp.
FAMILIES = ["rdna", "gcn", "intel", "adreno", "mali"]
VULKAN = {
    "lavapipe-4": lavapipe(4),
    "lavapipe-8": lavapipe(8),
    "lavapipe-16": lavapipe(16),
    "vulkan-1.1": VulkanDriver(
        {"INGOT_VULKAN_LIMITS": "1.1"}, {"features": ["subgroups", "integer dot products"]}
    ),
    **{f"like-{name}": VulkanDriver({"INGOT_GPU_FAMILY": name}, {}) for name in FAMILIES},
    "swiftshader": VulkanDriver({"VK_DRIVER_FILES": SWIFTSHADER}, {"subgroup_size": 4}),
    "minimum": VulkanDriver(
        {"INGOT_VULKAN_LIMITS": "minimum"}, {"shared_memory": 16384, "largest_group": 128, "features": []}
    ),
}
# The profiles of the stand-in for Metal, and part of what `ingot doctor` must say of each one's first GPU.
MACS = {
    "mac-apple": {"features": ["subgroups", "matrix units", "bfloat"], "subgroup_size": 32},
    "mac-amd": {"features": ["subgroups"], "subgroup_size": 64, "kind": "discrete"},
    "mac-intel": {"features": ["subgroups"], "kind": "integrated"},
    "mac-virtual": {"features": [], "kind": "virtual"},
    "mac-catalina": {"features": [], "kind": "discrete"},
}


def on_a_mac(program, name):
    """The variables that give `program` the stand-in. Its self-check takes half a minute, so it is off."""
    return {
        "INGOT_METAL_LIBRARY": str(program.parent / "tests/libmetal_standin.so"),
        "INGOT_STANDIN_MAC": name.removeprefix("mac-"),
        "INGOT_SELF_CHECK": "never",
    }


def invocation(program, arguments):
    """The command line and the further variables that run `program` on the --device in `arguments`."""
    words = [str(argument) for argument in arguments]
    if "--device" not in words[:-1]:
        return [program, *words], {}
    at = words.index("--device") + 1
    name = words[at]
    if name in ARM:
        words[at] = "cpu"
        if name == "android":
            probe = f"{program.parent}-arm64-musl/tests/runtime_probe"
            # Without -R, qemu may move a hinted mapping to the lowest address, and then refuses malloc's next
            # hint, which has wrapped around. A kernel would ignore it.
            return ["qemu-aarch64-static", "-p", "16384", "-R", "8G", probe, *words], {}
        return ["qemu-execve-aarch64", "-cpu", name, os.environ["INGOT_ARM_PROBE"], *words], {}
    if name in MACS:
        words[at] = "metal"
        return [program, *words], on_a_mac(program, name)
    if name in VULKAN:
        words[at] = "vulkan"
        return [program, *words], VULKAN[name].variables
    return [program, *words], {}
