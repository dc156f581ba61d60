#include <cmath>

#include "conformance/builder.h"

namespace ingot::conformance {
namespace {

using op::SampleSettings;

// Changes one row of logits and its settings.
using Twist = void (*)(Builder&, int row, std::span<float> logits, SampleSettings&);

struct SampleSpec {
  const char* name;
  SampleSettings settings;
  Twist twist = nullptr;
};

float& any_of(Builder& b, std::span<float> logits) { return logits[b.random_bits() % logits.size()]; }

// So few values that the largest, and the last that a filter keeps, are shared by many ids.
void coarsen(Builder& /*b*/, int /*row*/, std::span<float> logits, SampleSettings& /*settings*/) {
  for (float& logit : logits) logit = std::min(std::round(logit), 5.0F);
}

void make_negative(Builder& /*b*/, int /*row*/, std::span<float> logits, SampleSettings& /*settings*/) {
  for (float& logit : logits) logit -= 100;
}

// What lies beyond the limit must not matter.
void limit(Builder& b, int row, std::span<float> logits, SampleSettings& settings) {
  settings.limit = row == 0 ? 1 : static_cast<int32_t>(logits.size()) - 1 - row;
  any_of(b, logits.subspan(settings.limit)) = row % 2 == 0 ? 1000 : NAN;
  if (row % 3 == 0) settings.temperature = 0;
}

void ban_most(Builder& b, int row, std::span<float> logits, SampleSettings& /*settings*/) {
  std::ranges::fill(logits, -INFINITY);
  for (int i = 0; i <= row; ++i) any_of(b, logits) = b.uniform(-1, 1);
}

void spoil(Builder& b, int row, std::span<float> logits, SampleSettings& settings) {
  if (row % 4 == 0) any_of(b, logits) = NAN;
  if (row % 4 == 1) any_of(b, logits) = INFINITY;
  if (row % 4 == 2) logits.back() = -NAN;
  if (row % 3 == 0) settings.temperature = 0;
}

void vary(Builder& b, int row, std::span<float> logits, SampleSettings& settings) {
  settings.temperature = row % 5 == 0 ? 0 : b.uniform(0.05F, 3);
  settings.top_k = std::array{0, 1, 7, 200, static_cast<int>(logits.size()) + 5, 5000}[row % 6];
  settings.top_p = std::array{1.0F, 0.5F, 0.0F, 0.99F}[row % 4];
  settings.min_p = std::array{0.0F, 0.0F, 0.02F, 0.0F, 0.3F, 0.0F, 1.0F}[row % 7];
}

void sample(Builder& b, const SampleSpec& spec, int32_t vocabulary, int rows) {
  const Dim count = b.begin_function();
  const ValueId input = b.input({count, vocabulary});
  b.output(b.add(op::Sample{}, {input, b.input({count, op::kSampleSettingsWords}, DType::kI32)}));
  for (const int call_rows : {1, rows}) {
    // A bell curve, wide enough that each filter changes many of the draws.
    std::vector<float> logits(int64_t{call_rows} * vocabulary);
    for (float& logit : logits) logit = b.uniform(-2, 2) + b.uniform(-2, 2) + b.uniform(-2, 2);
    std::vector<SampleSettings> settings(call_rows, spec.settings);
    for (int row = 0; row < call_rows; ++row) {
      settings[row].key = b.random_bits();
      settings[row].limit = vocabulary;
      if (spec.twist == nullptr) continue;
      spec.twist(b, row, std::span(logits).subspan(int64_t{row} * vocabulary, vocabulary), settings[row]);
    }
    b.call(call_rows, {blob(logits), blob(settings)});
  }
}

constexpr SampleSpec kSpecs[] = {
    {"greedy", {}},
    {"greedy_ties", {}, coarsen},
    {"greedy_negative", {}, make_negative},
    {"temperature", {.temperature = 0.7F}},
    {"coldest", {.temperature = 2e-38F}},
    {"cold_negative", {.temperature = 1e-33F, .top_k = 40, .top_p = 0.9F}, make_negative},
    {"hottest", {.temperature = 3e38F, .top_k = 40}, ban_most},
    {"top_k", {.temperature = 2, .top_k = 5}},
    {"top_k_ties", {.temperature = 2, .top_k = 20}, coarsen},
    {"top_p", {.temperature = 1, .top_p = 0.6F}},
    {"top_p_ties", {.temperature = 1, .top_p = 0.6F}, coarsen},
    {"min_p", {.temperature = 1.5F, .min_p = 0.3F}},
    {"all_filters", {.temperature = 1.5F, .top_k = 40, .top_p = 0.7F, .min_p = 0.05F}, make_negative},
    {"limit", {.temperature = 1, .top_k = 10}, limit},
    {"banned", {.temperature = 1, .top_k = 8, .top_p = 0.9F}, ban_most},
    {"broken", {.temperature = 1, .top_p = 0.9F}, spoil},
    {"varied", {}, vary},
};

}  // namespace

void add_sample_cases(std::vector<Case>& cases) {
  for (const SampleSpec& spec : kSpecs) {
    cases.push_back({str("sample/{}/256", spec.name), [=](Builder& b) { sample(b, spec, 256, 84); }});
    cases.push_back({str("sample/{}/50000", spec.name), [=](Builder& b) { sample(b, spec, 50000, 12); }});
  }
}

}  // namespace ingot::conformance
