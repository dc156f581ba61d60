// Log-mel spectrograms of 16 kHz sound: Hann window, power spectrum, Slaney's filters from 0 to 8 kHz.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/json.h"

namespace ingot::audio {

struct MelSettings {
  enum class Window : uint8_t { kPeriodic, kSymmetric };
  enum class Padding : uint8_t { kReflect, kZeros };
  enum class Logarithm : uint8_t {
    kClampedDecimal,  // log10(max(x, 1e-10))
    kGuardedNatural,  // ln(x + 2^-24)
  };
  enum class Scaling : uint8_t {
    kRelativeFloor,  // floor at the whole input's maximum - 8, then (x + 4) / 4
    kFixedFloor,     // the same with `fixed_maximum`
    kPerBin,         // (x - mean) / (deviation + 1e-5) for each bin, over the whole input
  };

  int bins = 80;
  int hop = 160;
  int dft_size = 400;     // frames are centred, so half of this pads each end
  int window_size = 400;  // in the middle of the DFT's input
  Window window = Window::kPeriodic;
  Padding padding = Padding::kReflect;
  double preemphasis = 0;
  Logarithm logarithm = Logarithm::kClampedDecimal;
  Scaling scaling = Scaling::kRelativeFloor;
  double fixed_maximum = 0;

  // Whisper and Voxtral.
  static MelSettings relative_floor(int bins);
  // Voxtral Realtime.
  static MelSettings fixed_floor(int bins);
  // Parakeet.
  static MelSettings per_bin(int bins);

  // Refuses settings that cannot be computed.
  static MelSettings from_json(const Json& stored);
  Json to_json() const;

  int64_t frames(int64_t samples) const { return samples / hop; }
};

// [frames, bins] of the samples, and of so many zeros after them.
std::vector<float> log_mel(const MelSettings& settings, std::span<const float> samples, int64_t zeros = 0);

// log_mel(), in constant memory and with the same result however the samples are cut. The scaling must be
// kFixedFloor, since the others depend on samples yet to come.
class MelStream {
 public:
  explicit MelStream(const MelSettings& settings);
  ~MelStream();

  // The frames that `samples` complete, [frames, bins]. Frame f needs those before f * hop + dft_size / 2.
  std::vector<float> push(std::span<const float> samples);
  // The frames that reach into the padding at the end.
  std::vector<float> finish();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace ingot::audio
