// Even and odd samples become the two parts of a complex signal of half the size, whose transform is
// Stockham's: each pass reads one array and writes the other, so that nothing has to be reordered.
#include "audio/fft.h"

#include <array>
#include <cmath>
#include <numbers>

#include "base/error.h"

namespace ingot::audio {
namespace {

using Complex = ComplexLanes;
using Turn = PowerSpectrum::Turn;

inline Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
inline Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
inline Complex operator*(Complex a, float b) { return {a.re * b, a.im * b}; }
inline Complex operator*(Complex a, Turn b) {
  return {(a.re * b.re) - (a.im * b.im), (a.re * b.im) + (a.im * b.re)};
}
inline Complex times_minus_i(Complex a) { return {a.im, -a.re}; }

inline std::array<Complex, 2> butterfly(const std::array<Complex, 2>& x) {
  return {x[0] + x[1], x[0] - x[1]};
}

inline std::array<Complex, 4> butterfly(const std::array<Complex, 4>& x) {
  const Complex even_sum = x[0] + x[2];
  const Complex even_difference = x[0] - x[2];
  const Complex odd_sum = x[1] + x[3];
  const Complex odd_difference = times_minus_i(x[1] - x[3]);
  return {even_sum + odd_sum, even_difference + odd_difference, even_sum - odd_sum,
          even_difference - odd_difference};
}

inline std::array<Complex, 5> butterfly(const std::array<Complex, 5>& x) {
  constexpr float kCos72 = 0.309016994F;
  constexpr float kCos144 = -0.809016994F;
  constexpr float kSin72 = 0.951056516F;
  constexpr float kSin144 = 0.587785252F;
  const Complex outer_sum = x[1] + x[4];
  const Complex inner_sum = x[2] + x[3];
  const Complex outer_difference = times_minus_i(x[1] - x[4]);
  const Complex inner_difference = times_minus_i(x[2] - x[3]);
  const Complex first_cos = x[0] + outer_sum * kCos72 + inner_sum * kCos144;
  const Complex second_cos = x[0] + outer_sum * kCos144 + inner_sum * kCos72;
  const Complex first_sin = outer_difference * kSin72 + inner_difference * kSin144;
  const Complex second_sin = outer_difference * kSin144 - inner_difference * kSin72;
  return {x[0] + outer_sum + inner_sum, first_cos + first_sin, second_cos + second_sin,
          second_cos - second_sin, first_cos - first_sin};
}

// Splits each of `stride` interleaved transforms into Radix shorter ones, and returns the new stride.
template <size_t Radix>
size_t pass(std::span<const Complex> from, std::span<Complex> to, size_t stride,
            std::span<const Turn> turns) {
  const size_t part = from.size() / Radix;
  for (size_t first = 0; first < part; first += stride) {
    for (size_t offset = 0; offset < stride; ++offset) {
      std::array<Complex, Radix> x;
#pragma GCC unroll 5
      for (size_t k = 0; k < Radix; ++k) x[k] = from[first + offset + (k * part)];
      x = butterfly(x);
      const size_t out = (first * Radix) + offset;
      to[out] = x[0];
#pragma GCC unroll 5
      for (size_t k = 1; k < Radix; ++k) to[out + (k * stride)] = x[k] * turns[2 * first * k];
    }
  }
  return stride * Radix;
}

}  // namespace

bool PowerSpectrum::supports(int size) {
  if (size < 2 || size % 2 != 0) return false;
  for (const int factor : {2, 5}) {
    while (size % factor == 0) size /= factor;
  }
  return size == 1;
}

PowerSpectrum::PowerSpectrum(int size) : values_(size / 2), scratch_(size / 2) {
  INGOT_ASSERT(supports(size));
  for (int k = 0; k < size; ++k) {
    const double angle = -2 * std::numbers::pi * k / size;
    turns_.push_back({static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))});
  }
}

void PowerSpectrum::transform() {
  for (size_t stride = 1; stride < values_.size(); values_.swap(scratch_)) {
    const size_t length = values_.size() / stride;
    if (length % 4 == 0) {
      stride = pass<4>(values_, scratch_, stride, turns_);
    } else if (length % 2 == 0) {
      stride = pass<2>(values_, scratch_, stride, turns_);
    } else {
      stride = pass<5>(values_, scratch_, stride, turns_);
    }
  }
}

void PowerSpectrum::compute(std::span<const Lanes> signal, std::span<Lanes> power) {
  const size_t half = values_.size();
  for (size_t n = 0; n < half; ++n) values_[n] = {signal[2 * n], signal[(2 * n) + 1]};
  transform();
  for (size_t k = 0; k <= half; ++k) {
    const Complex value = values_[k == half ? 0 : k];
    const Complex mirror = values_[k == 0 ? 0 : half - k];
    const Complex conjugate{mirror.re, -mirror.im};
    const Complex bin = (value + conjugate + times_minus_i(value - conjugate) * turns_[k]) * 0.5F;
    power[k] = (bin.re * bin.re) + (bin.im * bin.im);
  }
}

}  // namespace ingot::audio
