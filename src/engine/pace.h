#pragma once

#include <cstdint>
#include <limits>

namespace ingot {

// Keeps one call's heavy steps from slowing the light ones of another more than a few times. It goes by the
// time that steps take, since that depends on the model, the device and the depth in ways that no formula
// follows.
class Pace {
 public:
  // Fewer rows than this would waste the device, and reach kernels that round differently.
  static constexpr int64_t kLeastChunk = 32;

  explicit Pace(int64_t most_rows) : most_rows_(most_rows), chunk_(most_rows) {}

  // The prompt rows that keep a step short enough for a newcomer to wait for.
  int64_t chunk() const { return chunk_; }
  // Whether light work is still owed steps of its own, for having sat through a heavy one.
  bool owes_rest() const { return owed_seconds_ > 0; }

  void add_step(double seconds, int64_t prompt_rows);
  void add_rest(double seconds);

 private:
  int64_t most_rows_;
  int64_t chunk_;
  double lightest_seconds_ = std::numeric_limits<double>::infinity();  // about the time to read the weights
  double owed_seconds_ = 0;
};

}  // namespace ingot
