#pragma once

#include <optional>

#include "base/json.h"
#include "text/grammar/grammar.h"

namespace ingot::grammar {

struct Bound {
  Json value;  // a number
  bool exclusive = false;
};

// The JSON numbers between the bounds. Only a number without bounds may have an exponent.
Rule add_number(Builder& builder, const std::optional<Bound>& lower, const std::optional<Bound>& upper,
                bool integers_only);

}  // namespace ingot::grammar
