#include "tasks/speech/windowed/alignment.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

namespace ingot::windowed {
namespace {

// Rows of tokens over columns of audio positions.
using Matrix = std::vector<std::vector<float>>;

constexpr int64_t kMedianWidth = 7;
// Sums that are kept in this many parts are ones that compilers vectorize.
constexpr int64_t kSumLanes = 8;

float dot(const float* a, const float* b, int64_t size) {
  std::array<float, kSumLanes> sums{};
  int64_t at = 0;
  for (; at + kSumLanes <= size; at += kSumLanes) {
    for (int64_t lane = 0; lane < kSumLanes; ++lane) sums[lane] += a[at + lane] * b[at + lane];
  }
  return std::inner_product(a + at, a + size, b + at, std::reduce(sums.begin(), sums.end()));
}

Matrix attention_of(const HeadStates& head, int64_t positions) {
  const float scale = 1 / std::sqrt(static_cast<float>(head.size));
  Matrix weights(head.queries.size() / head.size, std::vector<float>(positions));
  const float* query = head.queries.data();
  for (std::vector<float>& row : weights) {
    for (int64_t at = 0; at < positions; ++at)
      row[at] = scale * dot(query, &head.keys[at * head.size], head.size);
    const float greatest = std::ranges::max(row);
    float total = 0;
    for (float& weight : row) total += weight = std::exp(weight - greatest);
    for (float& weight : row) weight /= total;
    query += head.size;
  }
  return weights;
}

// Some positions draw every token's attention. What tells is how much more a token looks there than others
// do.
void standardize_columns(Matrix& weights) {
  const auto count = static_cast<double>(weights.size());
  for (size_t column = 0; column < weights[0].size(); ++column) {
    double sum = 0;
    double squares = 0;
    for (const std::vector<float>& row : weights) {
      sum += row[column];
      squares += double{row[column]} * row[column];
    }
    const double mean = sum / count;
    const double variance = squares / count - mean * mean;
    const double factor = variance > 0 ? 1 / std::sqrt(variance) : 0;
    for (std::vector<float>& row : weights) row[column] = static_cast<float>((row[column] - mean) * factor);
  }
}

// Sorts without a branch, which noisy weights would make unpredictable.
float median(std::array<float, kMedianWidth> values) {
  for (int64_t end = kMedianWidth; end > kMedianWidth / 2; --end) {
    for (int64_t at = 1; at < end; ++at) {
      const float lesser = std::min(values[at - 1], values[at]);
      values[at] = std::max(values[at - 1], values[at]);
      values[at - 1] = lesser;
    }
  }
  return values[kMedianWidth / 2];
}

// The row is mirrored at its ends.
void add_median_filtered(std::span<const float> row, std::span<float> sums) {
  const int64_t last = std::ssize(row) - 1;
  for (int64_t centre = 0; centre <= last; ++centre) {
    std::array<float, kMedianWidth> around{};
    for (int64_t i = 0; i < kMedianWidth; ++i) {
      const int64_t at = std::abs(centre + i - kMedianWidth / 2);
      around[i] = row[std::max<int64_t>(last - std::abs(last - at), 0)];
    }
    sums[centre] += median(around);
  }
}

// Dynamic time warping: the column at which the heaviest path from corner to corner enters each row.
std::vector<int64_t> heaviest_path(Matrix sums) {
  constexpr float kOutside = -std::numeric_limits<float>::infinity();
  const auto sum = [&](int64_t row, int64_t column) {
    return row < 0 || column < 0 ? kOutside : sums[row][column];
  };
  const int64_t rows = std::ssize(sums);
  const int64_t columns = std::ssize(sums[0]);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = row == 0 ? 1 : 0; column < columns; ++column) {
      sums[row][column] += std::max({sum(row - 1, column - 1), sum(row - 1, column), sum(row, column - 1)});
    }
  }

  std::vector<int64_t> entries(rows);
  for (int64_t row = rows - 1, column = columns - 1; row > 0 && column > 0;) {
    const float diagonal = sum(row - 1, column - 1);
    const float above = sum(row - 1, column);
    if (sum(row, column - 1) >= std::max(diagonal, above)) {
      --column;
    } else {
      entries[row--] = column;
      if (diagonal > above) --column;
    }
  }
  return entries;
}

}  // namespace

std::vector<int64_t> align_rows(std::span<const HeadStates> heads, int64_t first_row, int64_t rows,
                                int64_t positions) {
  Matrix sums(rows, std::vector<float>(positions));
  for (const HeadStates& head : heads) {
    Matrix weights = attention_of(head, positions);
    standardize_columns(weights);
    for (int64_t row = 0; row < rows; ++row) add_median_filtered(weights[first_row + row], sums[row]);
  }
  return heaviest_path(std::move(sums));
}

}  // namespace ingot::windowed
