// Cuts the recorded graph into the functions that the host calls.
#pragma once

#include "ir/function.h"

namespace ingot::pt2 {

// A part computes what its results need, but for what a part that must have run before it has computed. Such
// a value becomes a further result of the one, and an input of the other.
struct Part {
  std::string name;
  std::vector<ValueId> results;
  // Computed here though only later parts read them, so that a loop does not compute them again and again.
  std::vector<ValueId> hoisted;
  int after = -1;             // the latest part that must have run before it
  bool feeds_itself = false;  // its results are the next iteration's inputs
};

std::vector<ValueId> values_wanted(const std::vector<Part>& parts);

// The parts come in the order of the program's text.
std::vector<Function> partition(Function whole, const std::vector<Part>& parts);

}  // namespace ingot::pt2
