#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/file.h"

namespace ingot::audio {

inline constexpr int kSampleRate = 16000;

inline double seconds_of(int64_t samples) { return static_cast<double>(samples) / kSampleRate; }

// Sound as every speech model takes it: 16 kHz, mono, finite, nominally in [-1, 1].
class Source {
 public:
  virtual ~Source() = default;

  // Blocks until there are some samples, and says how many it wrote. 0 is the end, then and ever after.
  // Throws if sound is missing, as from a file that was cut short.
  virtual size_t read(std::span<float> samples) = 0;
  // The whole length, if it is known beforehand. Joined files may last longer.
  virtual std::optional<double> seconds() const { return std::nullopt; }
  // For messages.
  virtual std::string name() const = 0;
};

struct OpenOptions {
  // Whether standard input or a .bin file that starts with no known header is 16 kHz mono float32.
  bool allow_raw = false;
  // Asked at each read, and several times a second while waiting. True ends the source.
  std::function<bool()> should_stop;
};

// Judges the format by content, and decodes in constant memory. "-" is standard input.
std::unique_ptr<Source> open_file(const Path& path, const OpenOptions& options = {});
// The default input device, which records from the first read on until it is told to stop.
std::unique_ptr<Source> open_microphone(const OpenOptions& options = {});
std::unique_ptr<Source> from_samples(std::vector<float> samples, std::string name);

// Reads until `samples` is full or the source ends.
size_t read_fully(Source& source, std::span<float> samples);
// Reads until `samples` has `size` in all. False if the source ended first.
bool fill_to(Source& source, std::vector<float>& samples, size_t size);
std::vector<float> read_all(Source& source);

}  // namespace ingot::audio
