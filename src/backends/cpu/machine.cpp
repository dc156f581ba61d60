#include "backends/cpu/machine.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "os/machine.h"
#include "os/memory.h"

namespace ingot::cpu {

#ifdef __x86_64__
namespace {

// Each is also one whose registers the operating system saves. The compiler's own test is a stub in some
// toolchains.
struct X86Extensions {
  bool avx2, fma, f16c, bmi, bmi2, avxvnni, avx512f, avx512cd, avx512vl, avx512dq, avx512bw, avx512vnni;
};

X86Extensions read_x86_extensions() {
  struct Leaf {
    unsigned a = 0, b = 0, c = 0, d = 0;
    Leaf(unsigned leaf, unsigned part) { __get_cpuid_count(leaf, part, &a, &b, &c, &d); }
  };
  const auto has = [](unsigned word, int bit) { return (word >> bit & 1) != 0; };
  const Leaf first(1, 0), seventh(7, 0), further(7, 1);
  unsigned saved = 0;
  if (has(first.c, 27)) asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  const bool avx = (saved & 0x06) == 0x06;
  const bool avx512 = (saved & 0xe6) == 0xe6 && has(seventh.b, 16);
  return {.avx2 = avx && has(seventh.b, 5),
          .fma = avx && has(first.c, 12),
          .f16c = avx && has(first.c, 29),
          .bmi = has(seventh.b, 3),
          .bmi2 = has(seventh.b, 8),
          .avxvnni = avx && seventh.a >= 1 && has(further.a, 4),
          .avx512f = avx512,
          .avx512cd = avx512 && has(seventh.b, 28),
          .avx512vl = avx512 && has(seventh.b, 31),
          .avx512dq = avx512 && has(seventh.b, 17),
          .avx512bw = avx512 && has(seventh.b, 30),
          .avx512vnni = avx512 && has(seventh.c, 11)};
}

const X86Extensions& x86() {
  static const X86Extensions kExtensions = read_x86_extensions();
  return kExtensions;
}

}  // namespace
#endif

std::vector<std::string> processor_features() {
  std::vector<std::string> features;
  [[maybe_unused]] const auto add = [&](const char* name, bool present) {
    if (present) features.emplace_back(name);
  };
#ifdef __x86_64__
  add("avx2", x86().avx2);
  add("fma", x86().fma);
  add("f16c", x86().f16c);
  add("bmi2", x86().bmi2);
  add("avx_vnni", x86().avxvnni);
  add("avx512f", x86().avx512f);
  add("avx512_vnni", x86().avx512vnni);
  add("amx_bf16", os::enable_amx());
#elif defined(__aarch64__)
  add("asimd", true);
  add("asimddp", os::arm_extensions().dot_product);
  add("i8mm", os::arm_extensions().i8mm);
  add("bf16", os::arm_extensions().bf16);
#endif
  return features;
}

std::vector<const Kernels*> usable_kernels() {
  std::vector<const Kernels*> usable;
#ifdef __x86_64__
  if (x86().avx2 && x86().fma && x86().f16c && x86().bmi && x86().bmi2) {
    if (x86().avx512vnni && x86().avx512vl && x86().avx512bw && x86().avx512dq && x86().avx512cd) {
      if (os::enable_amx()) usable.push_back(&kAmxKernels);
      usable.push_back(&kAvx512VnniKernels);
    }
    if (x86().avxvnni) usable.push_back(&kAvxVnniKernels);
    usable.push_back(&kAvx2Kernels);
  }
#elif defined(__aarch64__)
  if (os::arm_extensions().dot_product) {
    if (os::arm_extensions().i8mm && os::arm_extensions().bf16) usable.push_back(&kNeonBf16Kernels);
    if (os::arm_extensions().i8mm) usable.push_back(&kNeonI8mmKernels);
    usable.push_back(&kNeonDotKernels);
  }
#endif
  usable.push_back(&kBaselineKernels);
  return usable;
}

std::unique_ptr<HostBuffer> allocate_streamed(int64_t bytes) {
  auto buffer = std::make_unique<HostBuffer>(bytes);
  os::prefer_huge_pages(buffer->data(), bytes);
  return buffer;
}

}  // namespace ingot::cpu
