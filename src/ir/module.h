// A model as data: weights, state declarations and functions.
#pragma once

#include <string_view>
#include <vector>

#include "ir/function.h"
#include "ir/state.h"
#include "ir/weight.h"

namespace ingot {

struct Module {
  std::vector<Weight> weights;
  std::vector<State> states;
  std::vector<Function> functions;

  const Function* find(std::string_view name) const {
    for (const Function& function : functions) {
      if (function.name == name) return &function;
    }
    return nullptr;
  }
};

}  // namespace ingot
