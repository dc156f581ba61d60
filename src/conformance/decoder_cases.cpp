// A whole small decoder, whose results must not depend on how its rows are shared among calls.
#include <map>

#include "conformance/builder.h"

namespace ingot::conformance {
namespace {

constexpr int64_t kVocabulary = 200;
constexpr int64_t kModelWidth = 96;
constexpr int64_t kMlpWidth = 172;

class Decoder {
 public:
  Decoder(Builder& b, Format format, int head_size) : b_(b), format_(format), head_size_(head_size) {
    const Dim rows = b.begin_function();
    const ValueId ids = b.input({rows}, DType::kI32);
    const ValueId positions = b.input({rows}, DType::kI32);
    const ValueId rotary = b.add(op::Rotary{}, {positions, b.dense(b.uniform(head_size_ / 2, 0, 0.5F))});
    // Large embeddings keep the layers' errors from compounding, as a trained model's residual stream does.
    const Packing table{format, Layout::kPanels, kVocabulary, kModelWidth};
    ValueId x = b.add(op::Embed{}, {ids, b.matrix(table, b.uneven(kVocabulary, kModelWidth, 2))});
    for (int layer = 0; layer < 2; ++layer) {
      x = b.add(op::Binary{}, {x, attend(norm(x, kModelWidth), rotary)});
      const ValueId hidden = b.add(op::Gated{}, {linear(norm(x, kModelWidth), kModelWidth, 2 * kMlpWidth)});
      x = b.add(op::Binary{}, {x, linear(hidden, kMlpWidth, kModelWidth)});
    }
    b.output(linear(norm(x, kModelWidth), kModelWidth, kVocabulary));
  }

 private:
  ValueId norm(ValueId x, int64_t size) { return b_.add(op::Norm{}, {x, b_.gain(size)}); }
  ValueId linear(ValueId x, int64_t width, int64_t outputs) {
    return b_.add(op::Linear{}, {x, b_.matrix({format_, Layout::kPanels, outputs, width})});
  }

  ValueId attend(ValueId x, ValueId rotary) {
    std::vector<State>& states = b_.scenario.module.states;
    const Encoding encoding = format_.encoding == Encoding::kF32 ? Encoding::kF32 : Encoding::kF16;
    states.push_back({str("cache{}", states.size()), 0, 2, head_size_, encoding});
    const ValueId qkv = linear(x, kModelWidth, queries_ + 2 * keys_);
    const auto turn = [&](int64_t start, int64_t width) {
      return b_.add(op::Rope{head_size_}, {norm(b_.add(op::Slice{start, width}, {qkv}), head_size_), rotary});
    };
    const ValueId mixed =
        b_.add(op::Attention{.scale = 0.15F},
               {turn(0, queries_), turn(queries_, keys_), b_.add(op::Slice{queries_ + keys_, keys_}, {qkv})},
               static_cast<int>(states.size()) - 1);
    return linear(mixed, queries_, kModelWidth);
  }

  Builder& b_;
  Format format_;
  int head_size_;
  int64_t queries_ = int64_t{4} * head_size_;
  int64_t keys_ = int64_t{2} * head_size_;
};

// A token depends only on its sequence and position.
std::vector<Invocation> calls_for(const Schedule& schedule) {
  std::vector<Invocation> calls;
  std::map<int, int32_t> lengths;
  for (const std::vector<Run>& batch : schedule) {
    std::vector<int32_t> ids, positions;
    for (const Run& run : batch) {
      for (int64_t row = 0; row < run.rows; ++row) {
        const int32_t position = positions.emplace_back(lengths[run.sequence]++);
        ids.push_back(static_cast<int32_t>((position * 37 + run.sequence * 11) % kVocabulary));
      }
    }
    calls.push_back(
        {.symbols = {std::ssize(ids)}, .arguments = {blob(ids), blob(positions)}, .batch = batch});
  }
  return calls;
}

void add(std::vector<Case>& cases, const char* kind, const Schedule& calls, const Schedule& regrouped,
         bool guarded) {
  for (const char* name : {"f32", "int4/32"}) {
    const Format format = format_named(name);
    cases.push_back({str("decoder/{}/{}", kind, label(format)), [=](Builder& b) {
                       const Decoder decoder(b, format, format.is_quantized() ? 64 : 32);
                       b.scenario.calls = calls_for(calls);
                       b.scenario.regrouped_calls = calls_for(regrouped);
                       b.scenario.tolerance = tolerance_for(format.encoding);
                       b.scenario.guarded = guarded;
                     }});
  }
}

}  // namespace

void add_decoder_cases(std::vector<Case>& cases) {
  const Schedule chunks = {{{0, 61}}, {{0, 1}}, {{0, 1}}, {{0, 1}}, {{0, 1}}, {{0, 4}}, {{0, 61}}};
  add(cases, "chunked_equals_whole", chunks, {{{0, 130}}}, true);
  add(cases, "batched_equals_alone",
      {{{0, 66}, {1, 3}}, {{1, 1}, {2, 20}, {0, 1}}, {{0, 1}, {1, 1}, {2, 1}}, {{2, 1}, {0, 1}, {1, 1}}},
      {{{0, 69}}, {{1, 6}}, {{2, 22}}}, true);
  add(cases, "shared_memory", chunks, {}, false);
}

}  // namespace ingot::conformance
