#include "image/resize.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "base/parallel.h"
#include "base/vectorized.h"

namespace ingot::image {
namespace {

constexpr int kWeightBits = 22;
// Rows that are filtered along together, one to each lane of a vector.
constexpr int64_t kBandRows = 32;
constexpr int64_t kTapsPerThread = 4096;

double sinc(double x) { return x == 0 ? 1 : std::sin(x * std::numbers::pi) / (x * std::numbers::pi); }

double reach_of(Filter filter) { return filter == Filter::kLanczos ? 3 : filter == Filter::kBicubic ? 2 : 1; }

double response(Filter filter, double x) {
  constexpr double kA = -0.5;
  x = std::abs(x);
  if (x >= reach_of(filter)) return 0;
  if (filter == Filter::kLanczos) return sinc(x) * sinc(x / 3);
  if (filter == Filter::kBilinear) return 1 - x;
  return x < 1 ? ((kA + 2) * x - (kA + 3)) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * kA;
}

// What one place of the result takes from those of the source, from `first` on.
struct Taps {
  int64_t first = 0;
  std::vector<int32_t> weights;
};

std::vector<Taps> taps_for(int64_t from, int64_t to, Filter filter) {
  const double scale = static_cast<double>(from) / static_cast<double>(to), spread = std::max(scale, 1.0);
  const double reach = reach_of(filter) * spread;
  std::vector<Taps> all(to);
  parallel_for(to, kTapsPerThread / static_cast<int64_t>(2 * reach) + 1,
               [&](int64_t from_place, int64_t to_place) {
                 std::vector<double> exact;
                 for (int64_t place = from_place; place < to_place; ++place) {
                   const double centre = (static_cast<double>(place) + 0.5) * scale;
                   const auto nearest = [](double x) { return static_cast<int64_t>(std::floor(x + 0.5)); };
                   const int64_t first = std::max<int64_t>(nearest(centre - reach), 0),
                                 end = std::min(nearest(centre + reach), from);
                   double total = 0;
                   exact.clear();
                   for (int64_t tap = first; tap < end; ++tap)
                     total += exact.emplace_back(
                         response(filter, (static_cast<double>(tap) - centre + 0.5) * (1 / spread)));
                   all[place].first = first;
                   all[place].weights.reserve(exact.size());
                   for (const double weight : exact)
                     all[place].weights.push_back(
                         static_cast<int32_t>(std::lround(weight / total * (1 << kWeightBits))));
                 }
               });
  return all;
}

uint8_t to_byte(int32_t sum) { return static_cast<uint8_t>(std::min(std::max(sum >> kWeightBits, 0), 255)); }

// One line of the result from the lines of `from`, each of which is as long.
INGOT_VECTORIZED void blend(const uint8_t* __restrict from, const Taps& taps, int64_t length,
                            uint8_t* __restrict to) {
  constexpr int64_t kRun = 32;  // whose sums stay in registers
  constexpr int32_t kHalf = 1 << (kWeightBits - 1);
  from += taps.first * length;
  int64_t at = 0;
  for (; at + kRun <= length; at += kRun) {
    std::array<int32_t, kRun> sums{};
    for (int64_t tap = 0; tap < std::ssize(taps.weights); ++tap) {
      for (int64_t i = 0; i < kRun; ++i) sums[i] += from[tap * length + at + i] * taps.weights[tap];
    }
    for (int64_t i = 0; i < kRun; ++i) to[at + i] = to_byte(sums[i] + kHalf);
  }
  for (; at < length; ++at) {
    int32_t sum = kHalf;
    for (int64_t tap = 0; tap < std::ssize(taps.weights); ++tap)
      sum += from[tap * length + at] * taps.weights[tap];
    to[at] = to_byte(sum);
  }
}

Pixels with_height(const Pixels& from, int64_t height, Filter filter) {
  const std::vector<Taps> taps = taps_for(from.size.height, height, filter);
  Pixels to({from.size.width, height});
  parallel_for(height, 2 * kBandRows, [&](int64_t first, int64_t last) {
    for (int64_t y = first; y < last; ++y)
      blend(from.bytes.data(), taps[y], from.size.width * kChannels, to.at(0, y));
  });
  return to;
}

// A band of rows is turned on its side, so that its columns are lines to blend.
Pixels with_width(const Pixels& from, int64_t width, Filter filter) {
  const std::vector<Taps> taps = taps_for(from.size.width, width, filter);
  Pixels to({width, from.size.height});
  parallel_for(from.size.height, kBandRows, [&](int64_t first, int64_t last) {
    const int64_t rows = last - first;
    Pixels turned({rows, from.size.width}), column({rows, 1});
    for (int64_t x = 0; x < from.size.width; ++x) {
      for (int64_t row = 0; row < rows; ++row)
        std::copy_n(from.at(x, first + row), kChannels, turned.at(row, x));
    }
    for (int64_t x = 0; x < width; ++x) {
      blend(turned.bytes.data(), taps[x], rows * kChannels, column.bytes.data());
      for (int64_t row = 0; row < rows; ++row)
        std::copy_n(column.at(row, 0), kChannels, to.at(x, first + row));
    }
  });
  return to;
}

}  // namespace

Pixels resize(const Pixels& from, Size size, Filter filter) {
  if (size.height == from.size.height) return size == from.size ? from : with_width(from, size.width, filter);
  if (size.width == from.size.width) return with_height(from, size.height, filter);
  // Widening a tall strip first would make a huge image on the way.
  if (from.size.height > 100 * from.size.width && size.height < from.size.height)
    return with_width(with_height(from, size.height, filter), size.width, filter);
  return with_height(with_width(from, size.width, filter), size.height, filter);
}

}  // namespace ingot::image
