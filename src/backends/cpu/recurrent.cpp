// The scans that keep slot state.
#include "ir/ops/recurrent.h"

#include <cmath>

#include "backends/cpu/task.h"

namespace ingot::cpu {
namespace {

static_assert(op::GatedDelta::kStrip == kMostLanes);

// What both scans need to find a sequence and its slot.
class Slots {
 public:
  explicit Slots(const TaskContext& context)
      : batch_(host_data<int32_t>(context.plan.batch), context.plan.batch_shape, context.step.state->group),
        sequences_(context.plan.batch_shape.sequences),
        pool_(host_data<float>(context.step.pages.whole())),
        size_(context.step.state->slot_floats) {}

  // Calls body(sequence, slot, part) for each of the `parts` of each sequence.
  void for_each(ThreadPool& pool, int64_t parts, auto body) const {
    pool.for_each(sequences_ * parts, parts, [&](int64_t item, int /*thread*/) {
      const SequenceRecord& sequence = batch_.sequence(item / parts);
      body(sequence, pool_ + sequence.slot * size_, item % parts);
    });
  }

 private:
  BatchView batch_;
  int64_t sequences_;
  float* pool_;
  int64_t size_;
};

class ConvTask {
 public:
  explicit ConvTask(const TaskContext& context)
      : kernels_(context.kernels),
        pool_(context.workers.pool),
        slots_(context),
        options_(context.step.options<op::CausalConv>()),
        x_(floats(context.step.inputs[0])),
        taps_(floats(context.step.inputs[1])),
        y_(floats(context.step.outputs[0])),
        channels_(context.step.inputs[0].width()) {}

  void operator()() const {
    slots_.for_each(pool_, ceil_div(channels_, kBand), [&](const auto& sequence, float* slot, int64_t band) {
      convolve(sequence, slot, band * kBand, std::min(kBand, channels_ - band * kBand));
    });
  }

 private:
  static constexpr int64_t kBand = 1024;  // channels that a thread takes at once

  void convolve(const SequenceRecord& sequence, float* slot, int64_t first, int64_t count) const {
    const int64_t held = options_.size - 1;
    const auto row_at = [&](int64_t row) -> const float* {
      return (row < 0 ? slot + (row + held) * channels_ : x_ + (sequence.first_row + row) * channels_) +
             first;
    };
    for (int64_t row = 0; row < held && sequence.position == 0; ++row) {
      std::fill_n(slot + row * channels_ + first, count, 0.0F);
    }
    for (int64_t row = 0; row < sequence.rows; ++row) {
      float* y = y_ + (sequence.first_row + row) * channels_ + first;
      std::fill_n(y, count, 0.0F);
      for (int64_t tap = 0; tap <= held; ++tap) {
        kernels_.add_product(row_at(row - held + tap), taps_ + tap * channels_ + first, count, y);
      }
      kernels_.unary(y, count, {.activation = options_.activation}, y);
    }
    for (int64_t row = 0; row < held; ++row) {
      std::copy_n(row_at(sequence.rows - held + row), count, slot + row * channels_ + first);
    }
  }

  const Kernels& kernels_;
  ThreadPool& pool_;
  Slots slots_;
  op::CausalConv options_;
  const float *x_, *taps_;
  float* y_;
  int64_t channels_;
};

class DeltaTask {
 public:
  explicit DeltaTask(const TaskContext& context)
      : kernels_(context.kernels),
        pool_(context.workers.pool),
        slots_(context),
        delta_(context.step.options<op::GatedDelta>()),
        y_(floats(context.step.outputs[0])) {
    std::ranges::transform(context.step.inputs, inputs_.begin(), floats);
  }

  void operator()() const {
    slots_.for_each(pool_, delta_.heads, [&](const auto& sequence, float* slot, int64_t head) {
      scan(sequence, head, slot + head * delta_.head_floats());
    });
  }

 private:
  using enum op::GatedDelta::Input;
  using Vector = std::array<float, op::GatedDelta::kLargestSize>;

  void scan(const SequenceRecord& sequence, int64_t head, float* state) const {
    if (sequence.position == 0) std::fill_n(state, delta_.head_floats(), 0.0F);
    std::array<Vector, size_t{2} * kDeltaChunk> units;  // NOLINT(*-member-init)
    const int64_t end = sequence.first_row + sequence.rows;
    for (int64_t first = sequence.first_row; first < end; first += kDeltaChunk) {
      DeltaChunk chunk{.key_size = delta_.key_size, .value_size = delta_.value_size};
      for (int64_t row = first; row < std::min(first + kDeltaChunk, end); ++row) {
        add_token(row, head, units[2 * chunk.count], units[2 * chunk.count + 1], chunk);
      }
      kernels_.delta(chunk, state);
      for (int64_t t = 0; t < chunk.count; ++t) finish(chunk.results[t]);
    }
  }

  // `query` and `key` receive the token's own, at their proper lengths.
  void add_token(int64_t row, int64_t head, Vector& query, Vector& key, DeltaChunk& chunk) const {
    const int64_t t = chunk.count++, size = delta_.key_size;
    const float* qkv = inputs_[kQkv] + row * delta_.qkv_width();
    const float* q = qkv + head / (delta_.heads / delta_.key_heads) * size;
    const auto rescale = [&](const float* from, float length, Vector& to) {
      const float scale = length / std::sqrt(kernels_.dot(from, from, size) + op::GatedDelta::kLengthEpsilon);
      kernels_.unary(from, size, {.scale = scale}, to.data());
      return to.data();
    };
    chunk.queries[t] = rescale(q, 1 / std::sqrt(static_cast<float>(size)), query);
    chunk.keys[t] = rescale(q + delta_.key_width(), 1, key);
    chunk.values[t] = qkv + 2 * delta_.key_width() + head * delta_.value_size;
    chunk.results[t] = y_ + row * delta_.value_width() + head * delta_.value_size;

    const float* ba = inputs_[kBa] + row * 2 * delta_.heads;
    const float a = ba[delta_.heads + head] + inputs_[kBias][head];
    const float softplus = std::max(a, 0.0F) + std::log1p(std::exp(-std::abs(a)));
    // A share below this is none, which keeps a chunk's products clear of slow subnormals.
    constexpr float kLeastExponent = -20;
    const float exponent = -inputs_[kRate][head] * softplus;
    const float decay = exponent < kLeastExponent ? 0 : std::exp(exponent);
    chunk.strength[t] = 1 / (1 + std::exp(-ba[head]));
    chunk.kept[t] = t == 0 ? decay : chunk.kept[t - 1] * decay;
    for (int64_t s = 0; s <= t; ++s) {
      chunk.lasting[s] = s == t ? 1 : chunk.lasting[s] * decay;
      chunk.key_overlap[t][s] = chunk.lasting[s] * kernels_.dot(key.data(), chunk.keys[s], size);
      chunk.query_overlap[t][s] = chunk.lasting[s] * kernels_.dot(query.data(), chunk.keys[s], size);
    }
  }

  void finish(float* read) const {
    Vector gate;  // NOLINT(*-member-init)
    const int64_t size = delta_.value_size;
    kernels_.normalize(read, size, {.gain = inputs_[kGain], .epsilon = delta_.epsilon}, read);
    kernels_.unary(inputs_[kZ] + (read - y_), size, {.activation = op::Activation::kSilu}, gate.data());
    kernels_.binary(op::Arithmetic::kMultiply, read, 1, gate.data(), 1, size, read);
  }

  const Kernels& kernels_;
  ThreadPool& pool_;
  Slots slots_;
  op::GatedDelta delta_;
  std::array<const float*, kInputs> inputs_{};
  float* y_;
};

}  // namespace

Task make_causal_conv(const TaskContext& context) { return ConvTask(context); }
Task make_gated_delta(const TaskContext& context) { return DeltaTask(context); }

}  // namespace ingot::cpu
