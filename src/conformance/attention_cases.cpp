// Attention over shuffled pages. A second function, of `remember` alone, gives sequences their history.
#include <cmath>

#include "conformance/builder.h"

namespace ingot::conformance {
namespace {

enum class Mask : uint8_t {
  kCausal,
  kNone,
  kReadOnly,
  kShared
};  // the last reads what another layer has stored

struct AttentionSpec {
  int head_size = 64;
  int value_size = 0;
  int kv_heads = 2;
  int ratio = 4;  // query heads to each
  Encoding encoding = Encoding::kF16;
  bool merged = true;  // whether q, k and v are slices of one tensor
  bool head_norms = false;
  int turned = 0;  // features of each head that are rotated
  Mask mask = Mask::kCausal;
  int window = 0;
  float soft_cap = 0;
  bool sinks = false;
  int bias_reach = 0;
  int block = 0;  // runs of so many rows of a call see each other
  int group = 0;
  int buffers = 1;  // of pages
  bool in_pieces = false;
  const char* gated_into = nullptr;  // the format of a matrix that takes the result, after a gate
  float sharpness = 1;               // the spread of the scores
  std::vector<Run> history;
  Schedule calls;

  int64_t kv_width() const { return int64_t{kv_heads} * head_size; }
  int64_t v_width() const {
    return value_size == 0 ? kv_width() : int64_t{kv_heads} * std::max(value_size, 0);
  }
  int64_t q_width() const { return kv_width() * ratio; }
};

void add_history(Builder& b, const AttentionSpec& spec) {
  const int64_t width = spec.kv_width();
  const ValueId kv = b.input({b.begin_function(), width + spec.v_width()});
  b.add(op::Remember{},
        {b.add(op::Slice{0, width}, {kv}),
         spec.v_width() > 0 ? b.add(op::Slice{width, spec.v_width()}, {kv}) : kAbsent},
        0);
  const int64_t rows = total_rows(spec.history);
  b.call(rows, {blob(b.uneven(rows, width + spec.v_width()))});
  b.scenario.calls.back().batch = spec.history;
}

// Returns the widths of its inputs.
std::vector<int64_t> add_attending_function(Builder& b, const AttentionSpec& spec) {
  const Dim rows = b.begin_function();
  std::vector<int64_t> widths;
  const auto input = [&](int64_t width) { return b.input({rows, widths.emplace_back(width)}); };
  std::vector<ValueId> qkv;
  if (spec.mask == Mask::kReadOnly) {
    qkv = {input(spec.q_width())};
  } else if (spec.merged) {
    const ValueId all = input(spec.q_width() + spec.kv_width() + spec.v_width());
    qkv = {b.add(op::Slice{0, spec.q_width()}, {all}),
           b.add(op::Slice{spec.q_width(), spec.kv_width()}, {all}),
           b.add(op::Slice{spec.q_width() + spec.kv_width(), spec.v_width()}, {all})};
  } else {
    qkv = {input(spec.q_width()), input(spec.kv_width()),
           spec.v_width() > 0 ? input(spec.v_width()) : kAbsent};
  }
  const ValueId rotary = spec.turned > 0 ? input(spec.turned) : kAbsent;
  for (const int i : {0, 1}) {
    if (spec.head_norms) qkv[i] = b.add(op::Norm{.epsilon = 0.01F}, {qkv[i], b.gain(spec.head_size)});
    if (spec.turned > 0) qkv[i] = b.add(op::Rope{spec.head_size}, {qkv[i], rotary});
  }
  const op::Attention attention{.scale = spec.sharpness / std::sqrt(static_cast<float>(spec.head_size)),
                                .causal = spec.mask == Mask::kCausal || spec.mask == Mask::kShared,
                                .window = spec.window,
                                .soft_cap = spec.soft_cap};
  if (spec.sinks) {
    qkv.resize(op::Attention::kSinks, kAbsent);
    qkv.push_back(b.dense(b.uniform(int64_t{spec.kv_heads} * spec.ratio, -1, 7)));
  }
  if (spec.bias_reach > 0) {
    const int64_t heads = int64_t{spec.kv_heads} * spec.ratio, columns = 2 * spec.bias_reach + 1;
    qkv.resize(op::Attention::kBias, kAbsent);
    qkv.push_back(b.add(op::View{{heads, columns}}, {b.dense(b.uniform(heads * columns, -2, 2))}));
  }
  if (spec.block > 0) {
    qkv.resize(op::Attention::kAhead, kAbsent);
    qkv.push_back(b.input({rows}));
  }
  if (spec.gated_into != nullptr) {
    const Packing matrix{format_named(spec.gated_into), Layout::kPanels, 48, spec.q_width()};
    const ValueId gate = b.add(op::Unary{op::Activation::kSigmoid}, {input(spec.q_width())});
    const ValueId gated = b.add(op::Binary{op::Arithmetic::kMultiply}, {b.add(attention, qkv, 0), gate});
    b.output(b.add(op::Linear{}, {gated, b.matrix(matrix)}));
    b.scenario.tolerance = std::max(b.scenario.tolerance, tolerance_for(matrix.format.encoding));
    return widths;
  }
  b.output(b.add(attention, qkv, 0));
  if (spec.mask == Mask::kShared) b.output(b.add(attention, {b.add(op::Unary{.scale = -1}, {qkv[0]})}, 0));
  return widths;
}

void attention(Builder& b, const AttentionSpec& spec) {
  b.scenario.module.states.push_back(
      {"cache", spec.group, spec.kv_heads, spec.head_size, spec.encoding, 0, spec.value_size});
  b.scenario.page_buffers = spec.buffers;
  b.scenario.window = spec.window;
  b.scenario.in_pieces = spec.in_pieces;
  // The exponential magnifies the rounding error of a score by the score's size.
  b.scenario.tolerance = tolerance_for(spec.encoding) * spec.sharpness;
  if (!spec.history.empty()) add_history(b, spec);
  const std::vector<int64_t> widths = add_attending_function(b, spec);
  for (const std::vector<Run>& batch : spec.calls) {
    const int64_t rows = total_rows(batch);
    std::vector<Blob> arguments;
    arguments.reserve(widths.size());
    for (const int64_t width : widths) arguments.push_back(blob(b.uneven(rows, width)));
    if (spec.turned > 0) arguments.back() = blob(b.uniform(rows * spec.turned, -1, 1));
    if (spec.block > 0) {
      std::vector<float> ahead(rows);
      for (int64_t row = 0; row < rows; ++row)
        ahead[row] = static_cast<float>(spec.block - 1 - row % spec.block);
      arguments.push_back(blob(ahead));
    }
    b.call(rows, std::move(arguments));
    b.scenario.calls.back().batch = batch;
    b.scenario.calls.back().stores = spec.mask != Mask::kReadOnly;
  }
}

void add(std::vector<Case>& cases, std::string_view kind, const AttentionSpec& spec) {
  cases.push_back({str("attention/{}/{}/{}x{}x{}", kind, label({spec.encoding}), spec.kv_heads, spec.ratio,
                       spec.head_size),
                   [=](Builder& b) { attention(b, spec); }});
}

Schedule decode_steps(int steps) { return Schedule(steps, {Run{0, 1}}); }

// Each shape of head decodes across the end of a page, and prefills from an odd position.
void add_head_shapes(std::vector<Case>& cases) {
  constexpr Encoding kF32 = Encoding::kF32;
  for (AttentionSpec spec : {
           AttentionSpec{.head_size = 16, .ratio = 1, .encoding = kF32, .merged = false},
           AttentionSpec{.head_size = 16, .kv_heads = 3, .ratio = 4, .turned = 16},
           AttentionSpec{.head_size = 22, .kv_heads = 3, .ratio = 2, .head_norms = true, .turned = 6},
           AttentionSpec{.head_size = 32, .ratio = 7, .encoding = kF32, .head_norms = true, .turned = 32},
           AttentionSpec{.head_size = 64, .kv_heads = 3, .ratio = 3, .turned = 64},
           AttentionSpec{.head_size = 64, .kv_heads = 1, .ratio = 7, .merged = false, .turned = 32},
           AttentionSpec{.head_size = 64, .ratio = 4, .encoding = kF32, .turned = 64},
           AttentionSpec{.head_size = 64, .kv_heads = 3, .ratio = 1},
           AttentionSpec{.head_size = 80, .ratio = 1, .turned = 20},
           AttentionSpec{.head_size = 80, .kv_heads = 1, .ratio = 3, .encoding = kF32, .head_norms = true},
           AttentionSpec{.head_size = 128, .ratio = 4, .head_norms = true, .turned = 128},
           AttentionSpec{.head_size = 128, .kv_heads = 1, .ratio = 18, .turned = 128},
           AttentionSpec{.head_size = 256, .kv_heads = 1, .ratio = 4, .head_norms = true, .turned = 64},
           AttentionSpec{.head_size = 256, .kv_heads = 1, .ratio = 1, .encoding = kF32, .turned = 256},
       }) {
    spec.history = {{0, 190}};
    spec.calls = decode_steps(4);
    add(cases, "decode", spec);
    spec.history = {{0, 37}};
    spec.calls = {{{0, 99}}};
    add(cases, "prefill", spec);
  }
}

void add_schedules(std::vector<Case>& cases, Encoding encoding) {
  const auto with = [&](std::string_view kind, AttentionSpec spec) {
    spec.encoding = encoding;
    add(cases, kind, spec);
  };
  with("decode_from_empty", {.turned = 64, .calls = decode_steps(3)});
  with("decode_at_1023", {.kv_heads = 1, .turned = 64, .history = {{0, 1023}}, .calls = decode_steps(3)});
  with("decode_at_2100", {.head_size = 128, .history = {{0, 2100}}, .calls = decode_steps(2)});
  with("decode_batch",
       {.head_norms = true,
        .turned = 64,
        .history = {{0, 63}, {1, 700}, {3, 64}, {4, 1}},
        .calls = {{{0, 1}, {1, 1}, {2, 1}, {3, 1}, {4, 1}}, {{4, 1}, {2, 1}, {1, 1}, {0, 1}, {3, 1}}}});
  with("prefill_from_empty", {.ratio = 2, .turned = 64, .calls = {{{0, 130}}, {{0, 62}}, {{0, 2}}}});
  with("prefill_at_1500", {.kv_heads = 1, .history = {{0, 1500}}, .calls = {{{0, 19}}, {{0, 3}}}});
  with("mixed", {.ratio = 3,
                 .turned = 64,
                 .group = 1,
                 .history = {{0, 300}, {2, 61}},
                 .calls = {{{0, 1}, {1, 70}, {2, 5}, {3, 1}}, {{3, 33}, {1, 1}, {0, 2}}}});
  with("window_decode", {.turned = 64, .window = 100, .history = {{0, 289}}, .calls = decode_steps(4)});
  with("window_long", {.kv_heads = 1, .window = 1000, .history = {{0, 2100}}, .calls = decode_steps(2)});
  with("window_prefill", {.ratio = 2, .window = 70, .calls = {{{0, 150}, {1, 9}}, {{0, 90}, {1, 1}}}});
  with("window_narrow", {.ratio = 1, .window = 3, .calls = {{{0, 140}}, {{0, 1}}}});
  with("unmasked", {.ratio = 1, .mask = Mask::kNone, .calls = {{{0, 150}, {1, 7}}, {{1, 3}}, {{0, 1}}}});
  with("in_ranges",
       {.ratio = 1, .turned = 64, .mask = Mask::kNone, .in_pieces = true, .calls = {{{0, 193}}, {{0, 70}}}});
  with("read_only", {.ratio = 1,
                     .mask = Mask::kReadOnly,
                     .group = 1,
                     .history = {{0, 1500}, {1, 64}, {2, 5}},
                     .calls = {{{0, 1}}, {{1, 1}, {0, 1}, {2, 1}}, {{1, 70}, {0, 4}}}});
}

// Each decodes with few keys and with enough to split them, and prefills beside another sequence.
void add_options(std::vector<Case>& cases, Encoding encoding) {
  const auto with = [&](std::string_view kind, AttentionSpec spec) {
    spec.encoding = encoding;
    spec.history = {{0, 62}, {1, 600}};
    spec.calls = {{{0, 1}}, {{1, 1}}, {{0, 40}, {2, 9}}};
    add(cases, kind, spec);
  };
  with("soft_cap", {.ratio = 2, .soft_cap = 1.5F, .sharpness = 2});
  with("sinks", {.ratio = 2, .turned = 64, .sinks = true});
  with("narrow_values",
       {.head_size = 96, .value_size = 40, .ratio = 2, .head_norms = true, .turned = 32, .sinks = true});
  with("wide_values", {.head_size = 16, .value_size = 72, .ratio = 2, .merged = false, .turned = 16});
  with("keys_alone", {.value_size = State::kKeysAlone, .merged = false, .turned = 16});
  with("keys_alone",
       {.head_size = 576, .value_size = State::kKeysAlone, .kv_heads = 1, .merged = false, .turned = 64});
  with("shared", {.ratio = 2, .mask = Mask::kShared, .window = 100});
  with("shared", {.head_size = 512, .kv_heads = 1, .ratio = 2, .turned = 512, .mask = Mask::kShared});
  with("gated", {.ratio = 2, .gated_into = "int4/32"});
  with("gated", {.head_size = 256, .kv_heads = 1, .gated_into = "int8/32"});
  with("bias", {.ratio = 2, .mask = Mask::kNone, .bias_reach = 21});
  with("ahead", {.ratio = 2, .turned = 64, .block = 27});
  with("ahead_in_window", {.ratio = 1, .window = 10, .block = 27});
  with("eight_buffers", {.ratio = 2, .turned = 64, .buffers = kMostPageBuffers});
}

}  // namespace

void add_attention_cases(std::vector<Case>& cases) {
  for (const Encoding encoding : {Encoding::kF16, Encoding::kF32, Encoding::kInt8})
    add_options(cases, encoding);
  // Decoding sequences lead a batch that also has prompts, as a server's do.
  for (const int head_size : {128, 256}) {
    add(cases, "served",
        {.head_size = head_size,
         .ratio = 2,
         .turned = 64,
         .sinks = true,
         .history = {{0, 1100}, {1, 20}, {2, 1030}},
         .calls = {{{0, 1}, {1, 1}, {2, 9}, {3, 70}}}});
  }
  add(cases, "served",
      {.head_size = 256,
       .kv_heads = 1,
       .encoding = Encoding::kInt8,
       .history = {{0, 1100}},
       .calls = {{{0, 1}, {1, 1}, {2, 9}}}});
  add(cases, "three_buffers",
      {.buffers = 3, .history = {{0, 255}}, .calls = {{{0, 1}}, {{0, 1}}, {{0, 130}}}});
  add(cases, "read_only_sinks",
      {.mask = Mask::kReadOnly,
       .sinks = true,
       .history = {{0, 70}},
       .calls = {{{0, 1}, {1, 1}}, {{0, 9}, {1, 9}}}});
  add(cases, "long_unmasked", {.ratio = 1, .mask = Mask::kNone, .calls = {{{0, 1030}}}});
  add_head_shapes(cases);
  add_schedules(cases, Encoding::kF16);
  add_schedules(cases, Encoding::kF32);
  for (const int head_size : {24, 64, 128}) {
    add(cases, "decode_and_prefill",
        {.head_size = head_size,
         .encoding = Encoding::kInt8,
         .head_norms = true,
         .turned = 16,
         .history = {{0, 127}, {1, 700}},
         .calls = {{{0, 1}}, {{0, 1}, {1, 1}}, {{0, 70}, {2, 9}}}});
  }
  add(cases, "window", {.encoding = Encoding::kInt8, .window = 70, .calls = {{{0, 150}}, {{0, 1}}}});
  add(cases, "read_nothing", {.mask = Mask::kReadOnly, .calls = {{{0, 1}}, {{0, 20}}}});
  // Scores whose exponentials overflow unless the largest is subtracted first.
  add(cases, "sharp",
      {.encoding = Encoding::kF32, .sharpness = 40, .history = {{0, 600}}, .calls = {{{0, 1}}, {{0, 20}}}});
}

}  // namespace ingot::conformance
