#include "backends/reference/kernels.h"

#include <cmath>
#include <numbers>

#include "ir/ops.h"
#include "quant/packing.h"

namespace ingot::reference {
namespace {

// Sets each element of the step's result to element(row, column).
void fill(const Step& step, auto element) {
  const Tensor& result = step.outputs[0];
  float* out = floats(result);
  for (int64_t row = 0; row < result.rows(); ++row) {
    for (int64_t column = 0; column < result.width(); ++column)
      *out++ = static_cast<float>(element(row, column));
  }
}

double at(const Tensor& tensor, int64_t row, int64_t column) {
  return floats(tensor)[row * tensor.width() + column];
}

void unary(const Step& step, const Plan& /*plan*/) {
  const auto options = step.options<op::Unary>();
  fill(step, [&](int64_t row, int64_t column) {
    return activate(options.activation, at(step.inputs[0], row, column) * options.scale + options.shift);
  });
}

void gated(const Step& step, const Plan& /*plan*/) {
  const op::Activation activation = step.options<op::Gated>().activation;
  const Tensor& x = step.inputs[0];
  fill(step, [&](int64_t row, int64_t i) {
    return activate(activation, at(x, row, 2 * i)) * at(x, row, 2 * i + 1);
  });
}

void linear(const Step& step, const Plan& /*plan*/) {
  const Tensor& x = step.inputs[0];
  const Tensor& y = step.outputs[0];
  const float* bias = floats(step.input(2));
  std::vector<float> weights(x.width());
  for (int64_t feature = 0; feature < y.width(); ++feature) {
    read_row(step.inputs[1], feature, weights);
    for (int64_t row = 0; row < x.rows(); ++row) {
      const float* inputs = floats(x) + row * x.width();
      double sum = bias != nullptr ? bias[feature] : 0;
      for (size_t i = 0; i < weights.size(); ++i) sum += double{inputs[i]} * weights[i];
      floats(y)[row * y.width() + feature] = static_cast<float>(sum);
    }
  }
}

void embed(const Step& step, const Plan& /*plan*/) {
  const Tensor& y = step.outputs[0];
  for (int64_t row = 0; row < y.rows(); ++row) {
    const int32_t id = integers(step.inputs[0])[row];
    const std::span out(floats(y) + row * y.width(), y.width());
    std::ranges::fill(out, 0.0F);
    if (id >= 0 && id < step.inputs[1].rows()) read_row(step.inputs[1], id, out);
  }
}

void norm(const Step& step, const Plan& /*plan*/) {
  const auto options = step.options<op::Norm>();
  const float* gain = floats(step.inputs[1]);
  const float* shift = floats(step.input(2));
  const int64_t size = step.inputs[1].width();
  for (int64_t start = 0; start < step.outputs[0].elements(); start += size) {
    const float* x = floats(step.inputs[0]) + start;
    double mean = 0, square = 0;
    for (int64_t i = 0; options.centred && i < size; ++i) mean += x[i] / static_cast<double>(size);
    for (int64_t i = 0; i < size; ++i) square += (x[i] - mean) * (x[i] - mean) / static_cast<double>(size);
    for (int64_t i = 0; i < size; ++i) {
      const double scaled = (x[i] - mean) / std::sqrt(square + options.epsilon) * gain[i];
      floats(step.outputs[0])[start + i] = static_cast<float>(scaled + (shift != nullptr ? shift[i] : 0));
    }
  }
}

void rotary(const Step& step, const Plan& /*plan*/) {
  const double amplitude = step.options<op::Rotary>().amplitude;
  const int64_t pairs = step.inputs[1].width();
  fill(step, [&](int64_t row, int64_t column) {
    const double angle = integers(step.inputs[0])[row] * at(step.inputs[1], 0, column % pairs);
    return amplitude * (column < pairs ? std::cos(angle) : std::sin(angle));
  });
}

void rope(const Step& step, const Plan& /*plan*/) {
  const int head_size = step.options<op::Rope>().head_size;
  const Tensor& x = step.inputs[0];
  const Tensor& table = step.inputs[1];
  const int64_t pairs = table.width() / 2;
  fill(step, [&](int64_t row, int64_t column) {
    const int64_t i = column % head_size;
    if (i >= 2 * pairs) return at(x, row, column);
    const double partner = i < pairs ? -at(x, row, column + pairs) : at(x, row, column - pairs);
    return at(x, row, column) * at(table, row, i % pairs) + partner * at(table, row, pairs + i % pairs);
  });
}

void slice(const Step& step, const Plan& /*plan*/) {
  const int64_t start = step.options<op::Slice>().start;
  fill(step, [&](int64_t row, int64_t column) { return at(step.inputs[0], row, start + column); });
}

void unfold(const Step& step, const Plan& /*plan*/) {
  const auto options = step.options<op::Unfold>();
  const Tensor& x = step.inputs[0];
  fill(step, [&](int64_t row, int64_t column) {
    const int64_t time = row * options.stride - options.before + column / x.width();
    return time >= 0 && time < x.rows() ? at(x, time, column % x.width()) : 0;
  });
}

void take_rows(const Step& step, const Plan& /*plan*/) {
  const Tensor& x = step.inputs[0];
  fill(step, [&](int64_t row, int64_t column) {
    const int32_t source = integers(step.inputs[1])[row];
    return source >= 0 && source < x.rows() ? at(x, source, column) : 0;
  });
}

constexpr std::pair<std::string_view, Kernel> kKernels[] = {
    {op::Attention::kName, attention},
    {op::Binary::kName, binary},
    {op::Embed::kName, embed},
    {op::Gated::kName, gated},
    {op::Linear::kName, linear},
    {op::Norm::kName, norm},
    {op::Remember::kName, remember},
    {op::Rope::kName, rope},
    {op::Rotary::kName, rotary},
    {op::Sample::kName, sample},
    {op::Slice::kName, slice},
    {op::TakeRows::kName, take_rows},
    {op::Unary::kName, unary},
    {op::Unfold::kName, unfold},
    {op::Depthwise::kName, depthwise},
    {op::RelativeAttention::kName, relative_attention},
    {op::CausalConv::kName, causal_conv},
    {op::GatedDelta::kName, gated_delta},
    {op::Mixture::kName, mixture},
    {op::Math::kName, math},
    {op::Where::kName, where},
    {op::Transpose::kName, transpose},
    {op::Narrow::kName, narrow},
    {op::Overwrite::kName, overwrite},
    {op::Expand::kName, expand},
    {op::Concat::kName, concat},
    {op::Iota::kName, iota},
    {op::Gather::kName, gather},
    {op::Scatter::kName, scatter},
    {op::Reduce::kName, reduce},
    {op::Cumulate::kName, cumulate},
    {op::Softmax::kName, softmax},
    {op::TopK::kName, top_k},
    {op::Matmul::kName, matmul},
    {op::Attend::kName, attend},
    {op::Patches::kName, patches},
    {op::Pool::kName, pool},
};

}  // namespace

double activate(op::Activation activation, double x) {
  using enum op::Activation;
  switch (activation) {
    case kNone: return x;
    case kSilu: return x / (1 + std::exp(-x));
    case kGelu: return x / 2 * (1 + std::erf(x / std::numbers::sqrt2));
    case kGeluTanh:
      return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    case kRelu: return std::max(x, 0.0);
    case kSigmoid: return 1 / (1 + std::exp(-x));
    case kTanh: return std::tanh(x);
  }
  return x;
}

void read_row(const Tensor& matrix, int64_t row, std::span<float> values) {
  const PackedMatrix& packed = static_cast<const Matrix*>(matrix.matrix)->packed;
  PackedRow codes(packed.packing);
  get_row(packed, row, codes);
  decode_row(codes, packed.packing.format, values);
}

int64_t offset_of(const Tensor& tensor, const Shape& place) {
  const size_t skipped = place.size() - tensor.shape.size();
  int64_t offset = 0;
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis)
    offset = offset * tensor.shape[axis] + (tensor.shape[axis] == 1 ? 0 : place[skipped + axis]);
  return offset;
}

double element(const Tensor& tensor, const Shape& place) {
  const int64_t offset = offset_of(tensor, place);
  return tensor.dtype == DType::kF32 ? double{floats(tensor)[offset]} : integers(tensor)[offset];
}

void set_element(const Tensor& tensor, const Shape& place, double value) {
  if (tensor.dtype == DType::kF32) {
    floats(tensor)[offset_of(tensor, place)] = static_cast<float>(value);
  } else {
    integers(tensor)[offset_of(tensor, place)] = static_cast<int32_t>(static_cast<int64_t>(value));
  }
}

void for_places(const Shape& shape, const std::function<void(const Shape&)>& visit) {
  Shape place(shape.size());
  for (int64_t left = element_count(shape); left > 0; --left) {
    visit(place);
    for (size_t axis = shape.size(); axis-- > 0; place[axis] = 0) {
      if (++place[axis] < shape[axis]) break;
    }
  }
}

void fill_places(const Tensor& tensor, const std::function<double(const Shape&)>& value) {
  for_places(tensor.shape, [&](const Shape& place) { set_element(tensor, place, value(place)); });
}

Kernel find_kernel(std::string_view op) { return kernel_for(op, kKernels); }

}  // namespace ingot::reference
