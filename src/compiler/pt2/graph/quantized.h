// Weights that an archive holds as integers with scales.
#pragma once

#include "compiler/readers/tensor_source.h"

namespace ingot::pt2 {

// weight = (code - zero) * scale, where each row has some groups of equal length.
struct Grids {
  Source scales;     // [rows, groups], or null if all are 1 and the zeros 0
  Source zeros;      // likewise
  int least = -128;  // of the codes
  int most = 127;
};

// The codes are [rows, columns], as the bits of floats.
Source dequantized_source(Source codes, Grids grids);

// The same floats, as their codes. Null if they do not lie on those grids, or no format has such groups.
Source with_codes(const Source& matrix, const Grids& grids);

}  // namespace ingot::pt2
