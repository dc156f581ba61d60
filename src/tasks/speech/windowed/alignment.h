// When each token was spoken, judged by where the decoder looked while it wrote that token.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ingot::windowed {

// One head of cross attention.
struct HeadStates {
  int64_t size = 0;
  std::vector<float> queries;  // [tokens, size]
  std::vector<float> keys;     // [audio positions, size]
};

// For the `rows` of queries from `first_row` on, the audio position at which each takes over from the one
// before. They never fall, and lie below `positions`.
std::vector<int64_t> align_rows(std::span<const HeadStates> heads, int64_t first_row, int64_t rows,
                                int64_t positions);

}  // namespace ingot::windowed
