#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <thread>

#include "artifact/artifact.h"
#include "runtime/executable.h"

namespace ingot::transducer {

// A transducer on its device. Its module has
//
//   encode(features: f32[frames, bins], offsets) -> (projected: f32[positions, width], encoded)
//   predict(tokens: i32[rows], states: f32[rows, width]...) -> (predictions, states...)
//   joint(projected, predictions: f32[rows, width]) -> (logits: f32[rows, tokens + durations])
//
// Threads may share it. Their pieces are encoded one by one, and then share the steps, a row each.
class Network {
 public:
  // What a piece does after a step.
  struct Move {
    std::optional<int32_t> token;  // for the predictor
    int64_t positions = 0;         // to go forward
  };
  // The functions are called on the network's thread. What they throw ends only this piece.
  struct Hearing {
    std::span<const float> features;
    std::function<Move(int64_t position, std::span<const float> logits)> choose;
    std::function<void(const Shape& shape, std::span<const float> values)> on_encoded;  // may be empty
  };

  // The artifact outlives it.
  Network(const Artifact& artifact, std::unique_ptr<Backend> backend, int64_t batch);
  ~Network();
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;

  int64_t batch() const { return batch_; }
  int64_t subsampling() const { return subsampling_; }
  int32_t blank() const { return blank_; }
  const Backend& backend() const { return *backend_; }

  // Returns once the piece has moved past its last position. Without features, it only waits for the device.
  void hear(Hearing hearing);

 private:
  struct Lane {
    Hearing hearing;
    std::promise<void> done;
    std::vector<float> projected;
    int64_t position = 0;
    // The predictor takes the last token anew in each step, so that all rows do the same.
    int32_t token = 0;
    std::vector<std::vector<float>> states;  // from before that token
  };

  void work();
  void encode(Lane& lane);
  void step();
  // False if the lane has ended.
  bool advance(Lane& lane, int64_t row, std::span<const float> logits);

  std::unique_ptr<Backend> backend_;
  Instance instance_;
  const Function& encode_;
  std::optional<Executable> encoder_;
  Executable predictor_;
  Executable joint_;
  int64_t subsampling_;
  int32_t blank_;
  int64_t batch_ = 1;
  int64_t bins_ = 0;
  int64_t width_ = 0;
  bool has_rows_ = false;  // an early file's functions take one row
  int64_t most_frames_ = 0;
  std::vector<Lane> running_;
  std::vector<std::vector<float>> states_;  // of all rows, into a step and out of it
  std::vector<float> logits_;

  std::mutex mutex_;  // for the two below
  std::deque<Lane> waiting_;
  bool is_stopping_ = false;
  std::condition_variable wake_;
  std::thread thread_;
};

}  // namespace ingot::transducer
