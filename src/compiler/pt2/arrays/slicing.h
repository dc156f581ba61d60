// Taking parts out of arrays, and putting them together.
#pragma once

#include "compiler/pt2/arrays/array.h"
#include "ir/ops/layout.h"

namespace ingot::pt2 {

// The places start, start + step, ... of one axis.
struct Range {
  int64_t axis = 0;
  Formula start;
  Formula count;
  int64_t step = 1;
};

Array narrow(const Array& x, const Range& range);
Array select(const Array& x, int64_t axis, const Formula& index);
Array flip(const Array& x, int64_t axis);
// x with `part`, which broadcasts, in that range.
Array overwrite(Array x, const Range& range, const Array& part);
// The parts are all real, or none is.
Array concat(std::vector<Array> parts, int64_t axis);
// A negative amount cuts.
Array pad(const Array& x, int64_t axis, const Formula& before, const Formula& after, double value = 0);

// Puts the dimensions of `indices` in the place of the axis. A negative index counts from the end.
Array take(Array x, int64_t axis, const Array& indices);
// x with `updates`, which broadcast, written or accumulated where take() would read.
Array put(const Array& x, int64_t axis, const Array& indices, const Array& updates,
          const op::Scatter& how = {});

// As torch.gather and torch.scatter, for indices whose other dimensions are x's.
Array take_along(const Array& x, int64_t axis, const Array& indices);
Array put_along(const Array& x, int64_t axis, const Array& indices, const Array& updates,
                const op::Scatter& how = {});

}  // namespace ingot::pt2
