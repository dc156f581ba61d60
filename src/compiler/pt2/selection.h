// Which of a program's operations matter, and whether Ingot has them.
#pragma once

#include <set>

#include "compiler/pt2/archive/program.h"

namespace ingot::pt2 {

enum class Role : uint8_t {
  kComputes,
  kReadsNumber,  // .item()
  kReadsSize,    // the archive states the result, but may state it in terms of the tensor
  kAsserts,      // something about sizes, or about a tensor
  kBranches,     // torch.cond
  kLoops,        // torch.while_loop
  kScans,        // scan and map
  kUnwraps,      // takes a tensor out of a subclass
  kNothing
};
Role role_of(const Operation& operation);

// Drops the operations that have no effect, and refuses, in one message, all that Ingot lacks of the rest.
Program select_operations(Program program);

std::set<std::string> tensors_read(const Program& program);

}  // namespace ingot::pt2
