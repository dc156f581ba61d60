#include "conformance/builder.h"
#include "ir/ops/conformer.h"

namespace ingot::conformance {
namespace {

void depthwise(Builder& b, op::Depthwise options, int64_t across, int64_t inputs, int64_t channels) {
  const ValueId x = b.input({b.begin_function(), across, inputs});
  b.output(b.add(options, {x, b.gain(channels * options.size_time * options.size_across), b.bias(channels)}));
  for (const int64_t rows : {1, 2, 37}) b.call(rows, {blob(b.uneven(rows, across * inputs))});
}

void relative_attention(Builder& b, int heads, int head_size, int64_t offsets) {
  const int64_t width = int64_t{heads} * head_size;
  const Dim time = b.begin_function();
  b.output(b.add(op::RelativeAttention{head_size, 2.0F / static_cast<float>(head_size)},
                 {b.input({time, width}), b.input({time, width}), b.input({time, width}),
                  b.input({offsets, width}), b.bias(width), b.bias(width)}));
  for (const int64_t rows : {1, 70}) {
    b.call(rows, {blob(b.uneven(rows, width)), blob(b.uneven(rows, width)), blob(b.uneven(rows, width)),
                  blob(b.uneven(offsets, width))});
  }
}

}  // namespace

void add_conformer_cases(std::vector<Case>& cases) {
  cases.push_back({"depthwise/1d", [](Builder& b) { depthwise(b, {.size_time = 9}, 1, 70, 70); }});
  cases.push_back({"depthwise/2d", [](Builder& b) { depthwise(b, {3, 3, 2}, 9, 16, 16); }});
  cases.push_back({"depthwise/one_input", [](Builder& b) { depthwise(b, {3, 3, 2}, 16, 1, 19); }});
  cases.push_back({"relative_attention/2x128", [](Builder& b) { relative_attention(b, 2, 128, 139); }});
  cases.push_back({"relative_attention/clamped", [](Builder& b) { relative_attention(b, 3, 20, 9); }});
}

}  // namespace ingot::conformance
