// Compiles MSL for the CPU, and runs it.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "compiler/kernel.h"

namespace standin {

struct Compiled {
  const Kernel* kernel = nullptr;   // null if it failed
  std::vector<unsigned> constants;  // from the source's first lines, which define CONSTANT_0 and on
  Limits limits{};
  std::string log;
};

// Sources that differ only in their constants share one library, which is kept on disk. 210 is MSL 2.1.
Compiled compile(const std::string& source, int language);

struct Launch {
  Compiled shader;
  std::array<Memory, kBufferSlots> buffers{};
  std::array<unsigned, 3> groups{};
  unsigned threads = 0, lanes = 0;
};

// Runs every thread of every threadgroup, one at a time.
void run(const Launch& launch);

Limits limits_of(const Kernel& configured, const std::vector<unsigned>& constants);

}  // namespace standin
