// Where the rows of a matrix in Layout::kBorrowed lie. The CPU's kernels read this too, so nothing here may
// leave a symbol behind.
#pragma once

#include "quant/format.h"

namespace ingot {

// Some consecutive rows, which come from two places in turn, as those of a gate and its partner do. `Place`
// is an address, or its like in a file.
template <typename Place>
struct RowRun {
  int64_t first_row;
  Place starts[2];
  int64_t stride;  // in bytes, from a row to the next but one
};

struct BorrowedRows {
  const RowRun<const std::byte*>* runs;  // in order, from row 0 on
  int64_t count;
  int64_t rows;
};

// Whole blocks of bf16, which need no padding.
[[gnu::always_inline]] inline bool can_be_borrowed(const Packing& packing) {
  return packing.format.encoding == Encoding::kBF16 && packing.rows > 0 && packing.columns % kBlock == 0;
}

// The addresses of `count` rows. Those past the last repeat it.
[[gnu::always_inline]] inline void find_rows(const BorrowedRows& matrix, int64_t first, int count,
                                             const std::byte** found) {
  int64_t run = 0;
  for (int64_t end = matrix.count; end - run > 1;) {
    const int64_t middle = (run + end) / 2;
    (matrix.runs[middle].first_row <= first ? run : end) = middle;
  }
  for (int index = 0; index < count; ++index) {
    const int64_t row = first + index < matrix.rows ? first + index : matrix.rows - 1;
    if (run + 1 < matrix.count && matrix.runs[run + 1].first_row == row) ++run;
    const int64_t within = row - matrix.runs[run].first_row;
    found[index] = matrix.runs[run].starts[within & 1] + (within >> 1) * matrix.runs[run].stride;
  }
}

}  // namespace ingot
