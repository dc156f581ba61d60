#include <array>
#include <cmath>

#include "audio/fft.h"
#include "audio/mel.h"
#include "base/error.h"

namespace ingot::audio {
namespace {

constexpr int kLargestSize = 4096;

// In the order of the enumerators.
constexpr std::array kWindows = {"periodic", "symmetric"};
constexpr std::array kPaddings = {"reflect", "zeros"};
constexpr std::array kLogarithms = {"clamped_decimal", "guarded_natural"};
constexpr std::array kScalings = {"relative_floor", "fixed_floor", "per_bin"};

template <typename Enum>
Enum read_choice(const Json& stored, std::string_view key, std::span<const char* const> names) {
  const std::string& name = stored[key].as_string(str("mel.{}", key));
  for (size_t index = 0; index < names.size(); ++index) {
    if (name == names[index]) return static_cast<Enum>(index);
  }
  refuse("mel.{} is '{:.40}', which this version does not know. Update Ingot", key, name);
}

int read_size(const Json& stored, std::string_view key, int least, int most) {
  const int64_t size = stored[key].as_int(str("mel.{}", key));
  if (size < least || size > most) refuse("mel.{} is {}, expected {} to {}", key, size, least, most);
  return static_cast<int>(size);
}

double read_number(const Json& stored, std::string_view key, double limit) {
  const double number = stored[key].as_number(str("mel.{}", key));
  if (!(std::abs(number) <= limit)) refuse("mel.{} is {}, expected {} to {}", key, number, -limit, limit);
  return number;
}

}  // namespace

MelSettings MelSettings::relative_floor(int bins) { return {.bins = bins}; }

MelSettings MelSettings::fixed_floor(int bins) {
  return {.bins = bins, .scaling = Scaling::kFixedFloor, .fixed_maximum = 1.5};
}

MelSettings MelSettings::per_bin(int bins) {
  return {.bins = bins,
          .dft_size = 512,
          .window = Window::kSymmetric,
          .padding = Padding::kZeros,
          .preemphasis = 0.97,
          .logarithm = Logarithm::kGuardedNatural,
          .scaling = Scaling::kPerBin};
}

MelSettings MelSettings::from_json(const Json& stored) {
  const int dft_size = read_size(stored, "dft_size", 2, kLargestSize);
  if (!PowerSpectrum::supports(dft_size))
    refuse("mel.dft_size is {}, expected an even product of twos and fives", dft_size);
  return {.bins = read_size(stored, "bins", 1, kLargestSize),
          .hop = read_size(stored, "hop", 1, dft_size / 2),
          .dft_size = dft_size,
          .window_size = read_size(stored, "window_size", 2, dft_size),
          .window = read_choice<Window>(stored, "window", kWindows),
          .padding = read_choice<Padding>(stored, "padding", kPaddings),
          .preemphasis = read_number(stored, "preemphasis", 1),
          .logarithm = read_choice<Logarithm>(stored, "logarithm", kLogarithms),
          .scaling = read_choice<Scaling>(stored, "scaling", kScalings),
          .fixed_maximum = read_number(stored, "fixed_maximum", 100)};
}

Json MelSettings::to_json() const {
  return Json::Object{{"bins", bins},
                      {"hop", hop},
                      {"dft_size", dft_size},
                      {"window_size", window_size},
                      {"window", kWindows[static_cast<size_t>(window)]},
                      {"padding", kPaddings[static_cast<size_t>(padding)]},
                      {"preemphasis", preemphasis},
                      {"logarithm", kLogarithms[static_cast<size_t>(logarithm)]},
                      {"scaling", kScalings[static_cast<size_t>(scaling)]},
                      {"fixed_maximum", fixed_maximum}};
}

}  // namespace ingot::audio
