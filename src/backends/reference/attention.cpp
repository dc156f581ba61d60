#include <cmath>

#include "backends/reference/kernels.h"
#include "ir/ops/attention.h"

namespace ingot::reference {
namespace {

enum Half : uint8_t { kKeys, kValues };

// A page is [position][keys or values][head]. In int8 a head's codes are followed by their scale.
class Cache {
 public:
  Cache(const Step& step, const Plan& plan)
      : batch(host_data<int32_t>(plan.batch), plan.batch_shape, step.state->group),
        pages_(host_data<std::byte>(step.pages.whole())),
        state_(*step.state) {}

  int head_size(Half half) const { return half == kKeys ? state_.head_size : state_.value_head_size(); }

  double get(const SequenceRecord& sequence, int64_t position, Half half, int64_t kv_head, int64_t i) const {
    const std::byte* head = head_at(sequence, position, half, kv_head);
    if (state_.encoding == Encoding::kInt8)
      return load<int8_t>(head + i) * double{load<float>(head + head_size(half))};
    return state_.encoding == Encoding::kF16 ? from_f16(load<uint16_t>(head + 2 * i))
                                             : load<float>(head + 4 * i);
  }

  void append(const Tensor& rows, Half half) const {
    const size_t size = head_size(half);
    for (int64_t row = 0; row < rows.rows(); ++row) {
      const SequenceRecord& sequence = batch.sequence_of_row(row);
      for (int64_t head = 0; head < state_.kv_heads; ++head) {
        put({floats(rows) + row * rows.width() + head * size, size},
            head_at(sequence, sequence.position + row - sequence.first_row, half, head));
      }
    }
  }

  BatchView batch;

 private:
  std::byte* head_at(const SequenceRecord& sequence, int64_t position, Half half, int64_t head) const {
    const int64_t first =
        half == kKeys || state_.values_are_keys() ? 0 : state_.kv_heads * state_.head_bytes(state_.head_size);
    return pages_ + batch.page(sequence, position) * state_.page_bytes() +
           position % kPageTokens * (state_.page_bytes() / kPageTokens) + first +
           head * state_.head_bytes(head_size(half));
  }

  void put(std::span<const float> values, std::byte* head) const {
    float scale = 1e-30F;
    // Times zero, so that NaN and infinity reach the scale.
    for (const float value : values) scale = std::max(scale, std::abs(value) / 127) + value * 0;
    if (state_.encoding == Encoding::kInt8) store(head + values.size(), scale);
    for (size_t i = 0; i < values.size(); ++i) {
      switch (state_.encoding) {
        case Encoding::kInt8: store(head + i, static_cast<int8_t>(std::lrint(values[i] / scale))); break;
        case Encoding::kF16: store(head + 2 * i, to_f16(values[i])); break;
        default: store(head + 4 * i, values[i]);
      }
    }
  }

  std::byte* pages_;
  const State& state_;
};

}  // namespace

void remember(const Step& step, const Plan& plan) {
  const Cache cache(step, plan);
  cache.append(step.inputs[0], kKeys);
  if (step.input(1)) cache.append(step.inputs[1], kValues);
}

void attention(const Step& step, const Plan& plan) {
  const auto options = step.options<op::Attention>();
  const Cache cache(step, plan);
  const bool appends = static_cast<bool>(step.input(1));
  if (appends) {
    cache.append(step.inputs[1], kKeys);
    if (step.input(2)) cache.append(step.inputs[2], kValues);
  }
  const Tensor& q = step.inputs[0];
  const int64_t size = cache.head_size(kKeys), value_size = cache.head_size(kValues),
                heads = q.width() / size;
  const float* sinks = floats(step.input(op::Attention::kSinks));
  const float* ahead = floats(step.input(op::Attention::kAhead));
  const Tensor& bias = step.input(op::Attention::kBias);
  const int64_t reach = bias ? bias.width() / 2 : 0;
  for (int64_t start = 0; start < q.elements(); start += size) {
    const int64_t row = start / q.width();
    const int64_t head = start / size % heads, kv_head = head / (heads / step.state->kv_heads);
    const SequenceRecord& sequence = cache.batch.sequence_of_row(row);
    const int64_t position = sequence.position + row - sequence.first_row;
    int64_t end = options.causal ? position + 1 : sequence.position + (appends ? sequence.rows : 0);
    const int64_t first = options.window > 0 ? std::max<int64_t>(0, end - options.window) : 0;
    if (ahead != nullptr)
      end += op::Attention::rows_ahead(ahead[row], sequence.position + sequence.rows - end);

    std::vector<double> scores;
    double largest = -INFINITY;
    for (int64_t key = first; key < end; ++key) {
      double score = 0;
      for (int64_t i = 0; i < size; ++i)
        score += floats(q)[start + i] * cache.get(sequence, key, kKeys, kv_head, i);
      score *= options.scale;
      if (options.soft_cap > 0) score = options.soft_cap * std::tanh(score / options.soft_cap);
      if (bias) score += at(bias, head, reach + std::clamp(key - position, -reach, reach));
      largest = std::max(largest, scores.emplace_back(score));
    }
    if (sinks != nullptr) largest = std::max(largest, scores.emplace_back(sinks[head]));
    double total = 0;
    for (double& score : scores) total += score = std::exp(score - largest);
    for (int64_t i = 0; i < value_size; ++i) {
      double sum = 0;
      for (int64_t key = first; key < end; ++key) {
        sum += scores[key - first] / total * cache.get(sequence, key, kValues, kv_head, i);
      }
      floats(step.outputs[0])[start / size * value_size + i] = static_cast<float>(sum);
    }
  }
}

void rotary(const Step& step, const Plan& /*plan*/) {
  const double amplitude = step.options<op::Rotary>().amplitude;
  const int64_t pairs = step.inputs[1].width();
  const bool by_pair = step.inputs[0].shape.size() == 2;
  fill_rows(step, [&](int64_t row, int64_t column) {
    const double angle = integers(step.inputs[0])[by_pair ? row * pairs + column % pairs : row] *
                         at(step.inputs[1], 0, column % pairs);
    return amplitude * (column < pairs ? std::cos(angle) : std::sin(angle));
  });
}

void rope(const Step& step, const Plan& /*plan*/) {
  const int head_size = step.options<op::Rope>().head_size;
  const Tensor& x = step.inputs[0];
  const Tensor& table = step.inputs[1];
  const int64_t pairs = table.width() / 2;
  fill_rows(step, [&](int64_t row, int64_t column) {
    const int64_t i = column % head_size;
    if (i >= 2 * pairs) return at(x, row, column);
    const double partner = i < pairs ? -at(x, row, column + pairs) : at(x, row, column - pairs);
    return at(x, row, column) * at(table, row, i % pairs) + partner * at(table, row, pairs + i % pairs);
  });
}

}  // namespace ingot::reference
