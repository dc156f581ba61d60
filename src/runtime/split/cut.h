// How one axis of a tensor is shared among the ways of a split, and a weight's share for one way.
#pragma once

#include <span>

#include "base/file.h"
#include "ir/weight.h"

namespace ingot {

// A run of an axis that is cut into equal pieces. With fewer pieces than ways, neighbours have the same one.
struct Band {
  int64_t width = 0;
  int64_t pieces = 1;

  bool operator==(const Band&) const = default;
};
using Bands = std::vector<Band>;

int64_t whole_width(const Bands& bands);
int64_t share_width(const Bands& bands);

struct Cut {
  enum class Kind : uint8_t {
    kWhole,     // every way has all of it
    kRows,      // or the numbers of a vector
    kColumns,   // in one band
    kFirstWay,  // the others have zeros, so that a sum over the ways counts it once
  };
  Kind kind = Kind::kWhole;
  Bands bands;
};

// What each way has of the weight. A cut through a group of columns takes another format, with the same
// numbers.
Weight describe_share(const Weight& whole, const Cut& cut);
std::vector<std::byte> make_share(const Weight& whole, Bytes bytes, const Cut& cut, int way, int ways);

}  // namespace ingot
