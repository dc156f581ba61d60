// A graph's integers have 32 bits. Where the bounds of an int64 result do not fit those, it is computed as
// two words: see Graph::is_wide().
#pragma once

#include "compiler/pt2/arrays/arithmetic.h"

namespace ingot::pt2 {

// Of the exact result.
Bounds bounds_of(Arithmetic arithmetic, const Bounds& a, const Bounds& b);
// Of a running sum, product, maximum or minimum.
Bounds cumulated_bounds(Arithmetic arithmetic, const Bounds& each, const Formula& count);

// Both are int32.
Array low_words(Array x);
Array high_words(Array x);
Array from_words(const Array& low, const Array& high);

Array wide_binary(Arithmetic arithmetic, const Array& a, const Array& b);
Array wide_cumulate(Arithmetic arithmetic, const Array& x, int64_t axis);

Array to_real(const Array& integers);
// To int32, where what does not fit gives the nearest that does.
Array saturated(const Array& reals);
// Both round towards zero. What does not fit gives the lowest integer, as in PyTorch on x86.
Array to_int32(const Array& reals);
Array to_int64(const Array& reals);

}  // namespace ingot::pt2
