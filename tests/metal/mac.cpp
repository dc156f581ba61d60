#include "mac.h"

#include <map>
#include <random>

#include "base/strings.h"
#include "runtime.h"

namespace standin {
namespace {

constexpr uint64_t kGibibyte = 1 << 30;
constexpr int64_t kApple5 = 1005, kApple7 = 1007, kMac2 = 2002, kMetal3 = 5001;

std::map<std::string, Mac> all_macs() {
  const GpuModel m1{.name = "Apple M1",
                    .families = {kApple7, kMac2, kMetal3},
                    .memory = 10 * kGibibyte,
                    .largest_buffer = 8 * kGibibyte,
                    .page_size = 16384,
                    .has_simd = true,
                    .has_matrices = true,
                    .honours_barriers = true};
  const GpuModel vega{.name = "AMD Radeon Pro Vega 20",
                      .families = {kMac2, kMetal3},
                      .has_unified_memory = false,
                      .memory = 4 * kGibibyte,
                      .largest_buffer = 3 * kGibibyte,
                      .widths = {64},
                      .has_simd = true};
  const GpuModel intel{.name = "Intel(R) UHD Graphics 630",
                       .families = {kMac2, kMetal3},
                       .memory = 3 * kGibibyte / 2,
                       .largest_buffer = kGibibyte,
                       .widths = {8, 16, 32},
                       .has_simd = true};
  const GpuModel paravirtual{.name = "Apple Paravirtual device",
                             .families = {kApple5},
                             .memory = 4 * kGibibyte,
                             .largest_buffer = 3 * kGibibyte,
                             .page_size = 16384};
  const GpuModel polaris{.name = "AMD Radeon Pro 560",
                         .families = {kMac2},
                         .has_unified_memory = false,
                         .memory = 4 * kGibibyte,
                         .largest_buffer = kGibibyte / 4,
                         .widths = {64}};
  return {{"apple", {1505, {m1}}},         {"amd", {1505, {intel, vega}}},
          {"intel", {1306, {intel}}},      {"virtual", {1405, {paravirtual}}},
          {"catalina", {1015, {polaris}}}, {"mojave", {1014, {polaris}}},
          {"ventura", {1306, {m1}}},       {"headless", {1405, {}}}};
}

}  // namespace

const Mac& this_mac() {
  static const auto* const kMacs = new std::map(all_macs());
  const std::string name = ingot::environment("INGOT_STANDIN_MAC").value_or("apple");
  if (!kMacs->contains(name)) violation("INGOT_STANDIN_MAC names no profile: " + name);
  return kMacs->at(name);
}

std::optional<std::string> fault(std::string_view name) {
  const std::string all = ingot::environment("INGOT_STANDIN_FAULTS").value_or("");
  for (const std::string_view item : ingot::split(all, ',')) {
    if (item.starts_with(str("{}=", name))) return std::string(item.substr(name.size() + 1));
  }
  return std::nullopt;
}

bool runs_backward() {
  static std::mt19937 coin;
  const std::string order = ingot::environment("INGOT_STANDIN_ORDER").value_or("mixed");
  if (order == "mixed") return coin() % 2 == 0;
  require(order == "forward" || order == "backward", "INGOT_STANDIN_ORDER is forward, backward or mixed");
  return order == "backward";
}

}  // namespace standin
