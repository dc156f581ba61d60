#include <cmath>

#include "backends/reference/kernels.h"
#include "ir/ops/attention.h"

namespace ingot::reference {
namespace {

enum Half : uint8_t { kKeys, kValues };

// A page is [position][keys or values][feature].
class Cache {
 public:
  Cache(const Step& step, const Plan& plan)
      : batch(host_data<int32_t>(plan.batch), plan.batch_shape, step.state->group),
        width(int64_t{step.state->kv_heads} * step.state->head_size),
        pages_(step.pages),
        narrow_(step.state->encoding == Encoding::kF16) {}

  double get(const SequenceRecord& sequence, int64_t position, Half half, int64_t feature) const {
    const int64_t at = index(sequence, position, half, feature);
    return narrow_ ? from_f16(host_data<uint16_t>(pages_)[at]) : host_data<float>(pages_)[at];
  }

  void append(const Tensor& rows, Half half) const {
    for (int64_t row = 0; row < rows.rows(); ++row) {
      const SequenceRecord& sequence = batch.sequence_of_row(row);
      for (int64_t feature = 0; feature < width; ++feature) {
        const int64_t at = index(sequence, sequence.position + row - sequence.first_row, half, feature);
        const float value = floats(rows)[row * width + feature];
        if (narrow_) {
          host_data<uint16_t>(pages_)[at] = to_f16(value);
        } else {
          host_data<float>(pages_)[at] = value;
        }
      }
    }
  }

  BatchView batch;
  int64_t width;

 private:
  int64_t index(const SequenceRecord& sequence, int64_t position, Half half, int64_t feature) const {
    return ((batch.page(sequence, position) * kPageTokens + position % kPageTokens) * 2 + half) * width +
           feature;
  }

  Region pages_;
  bool narrow_;
};

}  // namespace

void remember(const Step& step, const Plan& plan) {
  const Cache cache(step, plan);
  cache.append(step.inputs[0], kKeys);
  cache.append(step.inputs[1], kValues);
}

void attention(const Step& step, const Plan& plan) {
  const auto options = step.options<op::Attention>();
  const Cache cache(step, plan);
  const bool appends = static_cast<bool>(step.input(1));
  if (appends) {
    cache.append(step.inputs[1], kKeys);
    cache.append(step.inputs[2], kValues);
  }
  const Tensor& q = step.inputs[0];
  const int64_t size = step.state->head_size;
  for (int64_t start = 0; start < q.elements(); start += size) {
    const int64_t row = start / q.width();
    const int64_t kv_start = start % q.width() / size / (q.width() / cache.width) * size;
    const SequenceRecord& sequence = cache.batch.sequence_of_row(row);
    const int64_t position = sequence.position + row - sequence.first_row;
    const int64_t end = options.causal ? position + 1 : sequence.position + (appends ? sequence.rows : 0);
    const int64_t first = options.window > 0 ? std::max<int64_t>(0, end - options.window) : 0;

    std::vector<double> scores;
    double largest = -INFINITY;
    for (int64_t key = first; key < end; ++key) {
      double score = 0;
      for (int64_t i = 0; i < size; ++i)
        score += floats(q)[start + i] * cache.get(sequence, key, kKeys, kv_start + i);
      largest = std::max(largest, scores.emplace_back(score * options.scale));
    }
    double total = 0;
    for (double& score : scores) total += score = std::exp(score - largest);
    for (int64_t i = 0; i < size; ++i) {
      double sum = 0;
      for (int64_t key = first; key < end; ++key) {
        sum += scores[key - first] / total * cache.get(sequence, key, kValues, kv_start + i);
      }
      floats(step.outputs[0])[start + i] = static_cast<float>(sum);
    }
  }
}

}  // namespace ingot::reference
