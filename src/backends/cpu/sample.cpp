#include "ir/ops/sample.h"

#include <cmath>

#include "backends/cpu/loops.h"
#include "base/sampling.h"

namespace ingot::cpu {
namespace {

int32_t draw(std::span<const float> logits, const op::SampleSettings& settings, std::vector<float>& scratch) {
  const std::optional<int32_t> likeliest = likeliest_id(logits);
  if (!likeliest) return op::kBrokenLogits;
  if (!(settings.temperature > 0) || logits[*likeliest] == -INFINITY) return *likeliest;
  const Filters filters{settings.temperature, settings.top_k, settings.top_p, settings.min_p};
  return draw_filtered(logits, *likeliest, filters, settings.key, scratch);
}

template <typename Entry>
std::span<const Entry> list_in(std::span<const int32_t> words, op::WordRange range) {
  const std::span<const int32_t> part = range.of(words);
  return {reinterpret_cast<const Entry*>(part.data()), part.size_bytes() / sizeof(Entry)};
}

// Copies each row of the first input to the result, and lets `edit` change it there.
Task edit_rows(const TaskContext& context, const auto& edit) {
  const float* logits = floats(context.step.inputs[0]);
  const int64_t width = context.step.inputs[0].width();
  float* result = floats(context.step.outputs[0]);
  return for_rows(context, context.step.inputs[0].rows(), width, [=](int64_t row, int /*thread*/) {
    std::copy_n(logits + row * width, width, result + row * width);
    edit(row, std::span(result + row * width, width));
  });
}

}  // namespace

Task make_sample(const TaskContext& context) {
  const Step& step = context.step;
  const float* logits = floats(step.inputs[0]);
  const int64_t width = step.inputs[0].width();
  const auto* settings = host_data<op::SampleSettings>(step.inputs[1].region);
  int32_t* ids = integers(step.outputs[0]);
  auto& scratch = context.workers.candidates;
  for (std::vector<float>& candidates : scratch) candidates.reserve(width);
  return for_rows(context, step.inputs[0].rows(), width, [=, &scratch](int64_t row, int thread) {
    const auto count = static_cast<size_t>(std::clamp<int64_t>(settings[row].limit, 0, width));
    ids[row] = draw({logits + row * width, count}, settings[row], scratch[thread]);
  });
}

Task make_adjust(const TaskContext& context) {
  const auto* settings = host_data<op::AdjustSettings>(context.step.inputs[1].region);
  const Tensor& lists = context.step.inputs[2];
  const std::span<const int32_t> words(integers(lists), lists.elements());
  return edit_rows(context, [=](int64_t row, std::span<float> logits) {
    const op::AdjustSettings& own = settings[row];
    if (const auto mask = list_in<uint32_t>(words, own.mask); !mask.empty()) apply_mask(logits, mask);
    apply_biases(logits, list_in<TokenBias>(words, own.biases));
    apply_penalties(logits, list_in<TokenCount>(words, own.counts), own.penalties);
  });
}

Task make_pool_tail(const TaskContext& context) {
  const int32_t* starts = integers(context.step.inputs[1]);
  return edit_rows(context, [=](int64_t row, std::span<float> logits) { pool_tail(logits, starts[row]); });
}

Task make_score(const TaskContext& context) {
  const Step& step = context.step;
  const std::array<const float*, 2> sources = {floats(step.inputs[0]), floats(step.inputs[1])};
  const int64_t width = step.inputs[0].width(), columns = step.outputs[0].width();
  const int32_t* tokens = integers(step.inputs[2]);
  const auto* settings = host_data<op::ScoreSettings>(step.inputs[3].region);
  float* scores = floats(step.outputs[0]);
  int32_t* ids = integers(step.outputs[1]);
  Workers& workers = context.workers;
  workers.reserve_own(columns * int64_t{sizeof(ScoredToken)});
  return for_rows(context, step.inputs[0].rows(), width, [=, &workers](int64_t row, int thread) {
    const auto [limit, count, adjusted] = settings[row];
    const std::span scored(workers.own[thread].as<ScoredToken>(), columns);
    std::ranges::fill(scored, ScoredToken{-1, 0});
    const std::span logits(sources[adjusted != 0] + row * width, std::clamp<int64_t>(limit, 0, width));
    const auto likeliest = scored.subspan(1, std::clamp<int64_t>(count, 0, columns - 1));
    scored[0] = {tokens[row], score_token(logits, tokens[row], likeliest)};
    for (int64_t column = 0; column < columns; ++column) {
      scores[row * columns + column] = scored[column].log_probability;
      ids[row * columns + column] = scored[column].token;
    }
  });
}

}  // namespace ingot::cpu
