#include "backends/gpu/weight_range.h"

#include <algorithm>
#include <array>

namespace ingot::gpu {
namespace {

// A panel interleaves its rows in pairs of bf16, so each row has two of these lanes.
constexpr int kLanes = 2 * kPanelRows;

// The largest of every kLanes-th 16-bit float. Without their signs, floats are ordered as their bits are.
std::array<int16_t, kLanes> largest_in_lanes(const std::byte* words, int64_t count) {
  std::array<int16_t, kLanes> largest{};
  const auto take = [&](int64_t at, int lane) {
    largest[lane] =
        std::max(largest[lane], static_cast<int16_t>(load<uint16_t>(words + 2 * (at + lane)) & 0x7fff));
  };
  int64_t at = 0;
  for (; at + kLanes <= count; at += kLanes) {
    for (int lane = 0; lane < kLanes; ++lane) take(at, lane);
  }
  for (int lane = 0; at + lane < count; ++lane) take(at, lane);
  return largest;
}

}  // namespace

void WeightRange::measure(const PackedMatrix& matrix, Plane plane, int64_t first_row, int64_t rows) {
  const Packing& packing = matrix.packing;
  if (plane == Plane::kScales && packing.format.is_quantized() && !packing.format.is_plain_integer())
    merge({.largest = bound_on_weights(matrix, first_row, rows)});
  if (plane == Plane::kCodes ? packing.format.encoding != Encoding::kBF16
                             : !packing.format.is_plain_integer())
    return;
  const int64_t row_bytes = plane_row_bytes(packing, plane);
  const int64_t together = packing.layout == Layout::kPanels ? kPanelRows : 1;
  for (int64_t row = first_row / together * together; row_bytes > 0 && row < first_row + rows;
       row += together) {
    const auto lanes = largest_in_lanes(row_start(matrix, plane, row), together * row_bytes / 2);
    if (plane != Plane::kCodes) {
      const int levels = plane == Plane::kScales ? 1 << packing.format.bits() : 1;
      merge({.largest = from_f16(std::ranges::max(lanes)) * static_cast<float>(levels)});
      continue;
    }
    for (std::span<const int16_t> left = lanes; !left.empty(); left = left.subspan(kLanes / together)) {
      const float size = from_bf16(std::ranges::max(left.first(kLanes / together)));
      if (size > 0) merge({size, size});
    }
  }
}

void WeightRange::merge(const WeightRange& other) {
  largest = std::max(largest, other.largest);
  smallest_row = std::min(smallest_row, other.smallest_row);
}

int WeightRange::lift() const {
  constexpr float kLeastNormal = 0x1p-14F;
  return smallest_row < kLeastNormal ? std::clamp(14 - std::ilogb(largest), 0, 126) : 0;
}

}  // namespace ingot::gpu
