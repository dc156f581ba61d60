#pragma once

#include <span>
#include <vector>

namespace ingot::audio {

// One number from each of several signals. Transforming them side by side vectorizes every step.
inline constexpr int kLanes = 4;
using Lanes = float __attribute__((vector_size(kLanes * sizeof(float))));

struct ComplexLanes {
  Lanes re;
  Lanes im;
};

// The power spectrum of real signals. It holds scratch space, so each thread needs its own.
class PowerSpectrum {
 public:
  // Even sizes with no prime factor but 2 and 5.
  static bool supports(int size);
  explicit PowerSpectrum(int size);

  // `signal` has `size` points, and `power` gets size / 2 + 1.
  void compute(std::span<const Lanes> signal, std::span<Lanes> power);

  struct Turn {
    float re;
    float im;
  };

 private:
  void transform();

  std::vector<Turn> turns_;  // exp(-2 pi i k / size)
  std::vector<ComplexLanes> values_;
  std::vector<ComplexLanes> scratch_;
};

}  // namespace ingot::audio
