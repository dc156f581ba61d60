// The simulated machine, as the environment describes it. docs/contributing/metal.md lists the settings.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace standin {

struct GpuModel {
  std::string name;
  std::vector<int64_t> families;  // the highest of each series
  bool has_unified_memory = true;
  uint64_t memory = 0, largest_buffer = 0;
  uint64_t page_size = 4096;
  std::vector<unsigned> widths = {32};  // each pipeline gets one of them
  bool has_simd = false, has_matrices = false;
  bool honours_barriers = false;  // in a concurrent encoder
};

struct Mac {
  int version = 0;  // 1015 is macOS 10.15
  std::vector<GpuModel> gpus;

  // 230 is MSL 2.3.
  int newest_language() const {
    return version >= 1400 ? 310 : version >= 1100 ? 230 : version >= 1015 ? 220 : 210;
  }
};

const Mac& this_mac();

// What follows "NAME=" in INGOT_STANDIN_FAULTS, whose items are separated by commas.
std::optional<std::string> fault(std::string_view name);

// Whether threads, and commands that may overlap, run from the last to the first this time.
bool runs_backward();

}  // namespace standin
