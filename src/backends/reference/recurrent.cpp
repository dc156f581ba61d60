#include <cmath>

#include "backends/reference/kernels.h"
#include "ir/ops/recurrent.h"

namespace ingot::reference {
namespace {

// Calls body(row, slot) for each row in order, with zeros in the slot at the start of a sequence.
void scan(const Step& step, const Plan& plan, auto body) {
  const BatchView batch(host_data<int32_t>(plan.batch), plan.batch_shape, step.state->group);
  for (int64_t row = 0; row < plan.batch_shape.rows; ++row) {
    const SequenceRecord& sequence = batch.sequence_of_row(row);
    const int64_t size = step.state->slot_floats;
    const std::span slot(host_data<float>(step.pages.whole()) + sequence.slot * size, size);
    if (sequence.position == 0 && row == sequence.first_row) std::ranges::fill(slot, 0.0F);
    body(row, slot);
  }
}

double length_of(const float* values, int size) {
  double squares = op::GatedDelta::kLengthEpsilon;
  for (int i = 0; i < size; ++i) squares += double{values[i]} * values[i];
  return std::sqrt(squares);
}

double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

void delta_head(const Step& step, const op::GatedDelta& delta, int64_t row, int head, float* matrix) {
  using enum op::GatedDelta::Input;
  const int keys = delta.key_size, values = delta.value_size;
  const float* qkv = floats(step.inputs[kQkv]) + row * delta.qkv_width();
  const float* q = qkv + int64_t{head / (delta.heads / delta.key_heads)} * keys;
  const float* k = q + delta.key_width();
  const float* v = qkv + 2 * delta.key_width() + int64_t{head} * values;
  const float* ba = floats(step.inputs[kBa]) + row * 2 * delta.heads;
  const double strength = activate(op::Activation::kSigmoid, ba[head]);
  const double decay = std::exp(-floats(step.inputs[kRate])[head] *
                                softplus(double{ba[delta.heads + head]} + floats(step.inputs[kBias])[head]));
  const double q_length = length_of(q, keys) * std::sqrt(keys), k_length = length_of(k, keys);

  std::vector<double> read(values);
  double squares = 0;
  for (int j = 0; j < values; ++j) {
    double recalled = 0;
    for (int i = 0; i < keys; ++i) recalled += k[i] / k_length * decay * matrix[i * values + j];
    for (int i = 0; i < keys; ++i) {
      const double updated = decay * matrix[i * values + j] + k[i] / k_length * strength * (v[j] - recalled);
      matrix[i * values + j] = static_cast<float>(updated);
      read[j] += q[i] / q_length * updated;
    }
    squares += read[j] * read[j];
  }
  const int64_t at = row * delta.value_width() + int64_t{head} * values;
  for (int j = 0; j < values; ++j) {
    const double normed =
        read[j] / std::sqrt(squares / values + delta.epsilon) * floats(step.inputs[kGain])[j];
    floats(step.outputs[0])[at + j] =
        static_cast<float>(normed * activate(op::Activation::kSilu, floats(step.inputs[kZ])[at + j]));
  }
}

}  // namespace

void causal_conv(const Step& step, const Plan& plan) {
  const auto conv = step.options<op::CausalConv>();
  const int64_t channels = step.inputs[0].width();
  scan(step, plan, [&](int64_t row, std::span<float> history) {
    std::vector<float> window(history.begin(), history.end());
    const float* x = floats(step.inputs[0]) + row * channels;
    window.insert(window.end(), x, x + channels);
    for (int64_t channel = 0; channel < channels; ++channel) {
      double sum = 0;
      for (int64_t at = channel; at < std::ssize(window); at += channels) {
        sum += double{window[at]} * floats(step.inputs[1])[at];
      }
      floats(step.outputs[0])[row * channels + channel] = static_cast<float>(activate(conv.activation, sum));
    }
    std::copy(window.begin() + channels, window.end(), history.begin());
  });
}

void gated_delta(const Step& step, const Plan& plan) {
  const auto delta = step.options<op::GatedDelta>();
  scan(step, plan, [&](int64_t row, std::span<float> slot) {
    for (int head = 0; head < delta.heads; ++head) {
      delta_head(step, delta, row, head, &slot[head * delta.head_floats()]);
    }
  });
}

}  // namespace ingot::reference
