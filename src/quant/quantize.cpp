#include "quant/quantize.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"

namespace ingot {
namespace {

constexpr int kLargestGroup = 256;

// weight = (code - zero point) * scale + offset
struct Grid {
  float scale = 0;
  float offset = 0;
};

float rounded_to_f16(float value) { return from_f16(to_f16(value)); }

// Four independent lanes, which any compiler turns into SIMD instructions.
using Floats = float __attribute__((vector_size(16)));
float total(Floats lanes) { return lanes[0] + lanes[1] + lanes[2] + lanes[3]; }

// Rounds one group of weights, padded with zeros, to the grid that loses least.
class GroupFitter {
 public:
  GroupFitter(std::span<const float> values, Format format)
      : format_(format),
        lowest_(static_cast<float>(-format.zero_point())),
        highest_(lowest_ + static_cast<float>((1 << format.bits()) - 1)) {
    std::ranges::copy(values, values_.begin());
  }

  // Spanning the extremes exactly is seldom best: clipping them a little makes the steps finer for all the
  // rest. So several spans are tried, and each is refitted by least squares to the levels that it gives.
  Grid fit() const {
    const auto [low, high] = std::ranges::minmax(std::span(values_).first(format_.group));
    const float extreme = -low > high ? low : high;
    Grid best;
    float least = INFINITY;
    for (const float stretch : {0.0F, -0.75F, -0.5F, -0.25F, 0.25F, 0.5F, 0.75F, 1.0F}) {
      const float step = (high - low) / (highest_ + stretch);
      const Grid trial =
          format_.offsets ? Grid{step, low + step * stretch / 2} : Grid{extreme / (lowest_ - stretch), 0};
      if (const auto [grid, loss] = refit(trial); loss < least) {
        best = grid;
        least = loss;
      }
    }
    return {rounded_to_f16(best.scale), rounded_to_f16(best.offset)};
  }

  void write_codes(Grid grid, std::byte* out) const {
    std::array<uint8_t, kLargestGroup> codes{};
    for (int i = 0; i < format_.group; i += 4) {
      const Floats code = levels(at(i), grid) - lowest_;
      for (int lane = 0; lane < 4; ++lane) codes[i + lane] = static_cast<uint8_t>(code[lane]);
    }
    if (format_.encoding == Encoding::kInt8) {
      std::memcpy(out, codes.data(), format_.group);
      return;
    }
    for (int block = 0; block < format_.group; block += kBlock) {
      for (int i = block; i < block + 16; ++i)
        *out++ = static_cast<std::byte>((codes[i] & 15) | codes[i + 16] << 4);
      for (int i = block; format_.encoding == Encoding::kInt6 && i < block + 8; ++i) {
        *out++ = static_cast<std::byte>(codes[i] >> 4 | codes[i + 8] >> 4 << 2 | codes[i + 16] >> 4 << 4 |
                                        codes[i + 24] >> 4 << 6);
      }
    }
  }

 private:
  Floats at(int index) const { return load<Floats>(reinterpret_cast<const std::byte*>(&values_[index])); }

  Floats levels(Floats values, Grid grid) const {
    constexpr float kRounder = 0x1.8p23F;  // adding it leaves no bits for a fraction
    Floats level = (values - grid.offset) * (std::abs(grid.scale) < 1e-30F ? 0 : 1 / grid.scale);
    level = level > lowest_ ? level : lowest_;
    level = level < highest_ ? level : highest_;
    return (level + kRounder) - kRounder;
  }

  // The best grid for the levels that `trial` gives, and its squared error.
  std::pair<Grid, float> refit(Grid trial) const {
    // Fitting what the trial grid leaves over keeps the sums small, where float32 is precise enough.
    Floats sum_l{}, sum_ll{}, sum_r{}, sum_lr{}, sum_rr{};
    for (int i = 0; i < format_.group; i += 4) {
      const Floats level = levels(at(i), trial);
      const Floats rest = at(i) - (level * trial.scale + trial.offset);
      sum_l += level;
      sum_ll += level * level;
      sum_r += rest;
      sum_lr += level * rest;
      sum_rr += rest * rest;
    }
    const auto count = static_cast<float>(format_.group);
    const float mean_level = format_.offsets ? total(sum_l) / count : 0;
    const float mean_rest = format_.offsets ? total(sum_r) / count : 0;
    const float variance = total(sum_ll) - count * mean_level * mean_level;
    const float covariance = total(sum_lr) - count * mean_level * mean_rest;
    const float slope = variance > 0.25F ? covariance / variance : 0;
    return {{trial.scale + slope, trial.offset + mean_rest - slope * mean_level},
            total(sum_rr) - count * mean_rest * mean_rest - slope * covariance};
  }

  Format format_;
  float lowest_, highest_;
  std::array<float, kLargestGroup> values_{};
};

}  // namespace

bool encode_row(std::span<const float> values, Format format, PackedRow& row) {
  // Scales and offsets are f16 as well, so its range bounds the integer formats too.
  const bool wide = format.encoding == Encoding::kF32 || format.encoding == Encoding::kBF16;
  const float limit = wide ? 3.38e38F : 65504.0F;
  if (!std::ranges::all_of(values, [&](float value) { return std::abs(value) <= limit; })) return false;

  std::byte* codes = row.codes.data();
  std::ranges::fill(row.codes, std::byte{});
  if (format.encoding == Encoding::kF32) {
    std::memcpy(codes, values.data(), values.size_bytes());
  } else if (format.encoding == Encoding::kF16) {
    for (size_t i = 0; i < values.size(); ++i) store(codes + 2 * i, to_f16(values[i]));
  } else if (format.encoding == Encoding::kBF16) {
    for (size_t i = 0; i < values.size(); ++i) store(codes + 2 * i, to_bf16(values[i]));
  }
  for (size_t group = 0; group < row.scales.size(); ++group) {
    const size_t first = group * format.group;
    const GroupFitter fitter(values.subspan(first, std::min<size_t>(format.group, values.size() - first)),
                             format);
    const Grid grid = fitter.fit();
    row.scales[group] = to_f16(grid.scale);
    if (format.offsets) row.offsets[group] = to_f16(grid.offset);
    fitter.write_codes(grid, codes + first * format.bits() / 8);
  }
  return true;
}

std::vector<std::byte> encode_matrix(std::span<const float> values, const Packing& packing) {
  std::vector<std::byte> data(packing.bytes());
  PackedRow packed(packing);
  for (int64_t row = 0; row < packing.rows; ++row) {
    INGOT_ASSERT(encode_row(values.subspan(row * packing.columns, packing.columns), packing.format, packed));
    put_row(packed, packing, row, data.data());
  }
  return data;
}

}  // namespace ingot
