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

// Wide enough that each filter changes many of the draws.
std::vector<float> bell_curve(Builder& b, int64_t count) {
  std::vector<float> logits(count);
  for (float& logit : logits) logit = b.uniform(-2, 2) + b.uniform(-2, 2) + b.uniform(-2, 2);
  return logits;
}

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
    std::vector<float> logits = bell_curve(b, int64_t{call_rows} * vocabulary);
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

// Each row has another mix of a mask, biases and counts. Masks end early, and lists name ids that have no
// logit.
void adjust(Builder& b, int32_t vocabulary, int rows) {
  std::vector<int32_t> words;
  const auto add_pairs = [&](const auto& second) {
    op::WordRange range{.start = static_cast<int32_t>(words.size())};
    for (int32_t id = -1; id < vocabulary + 9; id += 1 + static_cast<int32_t>(b.random_bits() % 13)) {
      words.insert(words.end(), {id, second()});
      range.size += 2;
    }
    return range;
  };
  const op::WordRange biases = add_pairs(
      [&] { return std::bit_cast<int32_t>(b.random_bits() % 9 == 0 ? -INFINITY : b.uniform(-5, 5)); });
  std::vector<op::AdjustSettings> settings(rows);
  for (int row = 0; row < rows; ++row) {
    settings[row].penalties = {b.uniform(0.5F, 2), b.uniform(-1, 1), b.uniform(-1, 1)};
    if ((row & 1) != 0) settings[row].biases = biases;
    if ((row & 2) != 0)
      settings[row].counts = add_pairs([&] { return static_cast<int32_t>(b.random_bits() % 4); });
    if ((row & 4) == 0) continue;
    settings[row].mask = {static_cast<int32_t>(words.size()), vocabulary / 32 - 1};
    for (int word = 0; word < settings[row].mask.size; ++word)
      words.push_back(static_cast<int32_t>(b.random_bits()));
  }
  settings[0].counts = {INT32_MAX, INT32_MAX};
  const Dim count = b.begin_function();
  const ValueId logits = b.input({count, vocabulary});
  const ValueId each = b.input({count, op::kAdjustSettingsWords}, DType::kI32);
  b.output(b.add(op::Adjust{}, {logits, each, b.input({std::ssize(words)}, DType::kI32)}));
  b.call(rows, {blob(bell_curve(b, int64_t{rows} * vocabulary)), blob(settings), blob(words)});
}

// The tail wins in about half of the rows, and is forbidden in one.
void pool_tail(Builder& b, int32_t vocabulary, int rows) {
  std::vector<float> logits = bell_curve(b, int64_t{rows} * vocabulary);
  std::vector<int32_t> starts(rows);
  for (int row = 1; row < rows; ++row) {
    starts[row] = vocabulary - 10 * row;
    logits[int64_t{row} * vocabulary + row] = row % 2 == 0 ? 12 : 2;
  }
  std::fill(logits.end() - (vocabulary - starts.back()), logits.end(), -INFINITY);
  const Dim count = b.begin_function();
  const ValueId input = b.input({count, vocabulary});
  b.output(b.add(op::PoolTail{}, {input, b.input({count}, DType::kI32)}));
  b.call(rows, {blob(logits), blob(starts)});
}

// The adjusted logits have many ties, and in some rows fewer possible tokens than are asked for.
void score(Builder& b, int32_t vocabulary, int rows) {
  constexpr int kCount = 20;
  std::vector<float> adjusted = bell_curve(b, int64_t{rows} * vocabulary);
  std::vector<int32_t> tokens(rows);
  std::vector<op::ScoreSettings> settings(rows);
  for (int row = 0; row < rows; ++row) {
    const std::span own = std::span(adjusted).subspan(int64_t{row} * vocabulary, vocabulary);
    SampleSettings unused;
    (row % 4 == 3 ? ban_most : coarsen)(b, row, own, unused);
    settings[row] = {
        .limit = row == 0 ? 0 : vocabulary - row, .count = row * 5 % (kCount + 2), .adjusted = row % 2};
    tokens[row] = static_cast<int32_t>(b.random_bits() % (vocabulary - rows));
    own[tokens[row]] = 0;
  }
  const Dim count = b.begin_function();
  const ValueId first = b.input({count, vocabulary}), second = b.input({count, vocabulary});
  const ValueId drawn = b.input({count}, DType::kI32);
  const ValueId scores = b.add(
      op::Score{kCount}, {first, second, drawn, b.input({count, op::kScoreSettingsWords}, DType::kI32)});
  b.output(scores);
  b.output(scores + 1);
  b.call(rows, {blob(bell_curve(b, std::ssize(adjusted))), blob(adjusted), blob(tokens), blob(settings)});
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
    {"top_k_many", {.temperature = 5, .top_k = 230, .top_p = 0.95F}},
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
  for (const int32_t vocabulary : {250, 9000}) {
    cases.push_back({str("adjust/{}", vocabulary), [=](Builder& b) { adjust(b, vocabulary, 9); }});
    cases.push_back({str("pool_tail/{}", vocabulary), [=](Builder& b) { pool_tail(b, vocabulary, 12); }});
    cases.push_back({str("score/{}", vocabulary), [=](Builder& b) { score(b, vocabulary, 12); }});
  }
}

}  // namespace ingot::conformance
