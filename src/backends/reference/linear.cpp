#include "backends/reference/kernels.h"
#include "quant/packing.h"

namespace ingot::reference {

void read_row(const Tensor& matrix, int64_t row, std::span<float> values) {
  const PackedMatrix& packed = static_cast<const Matrix*>(matrix.matrix)->packed;
  PackedRow codes(packed.packing);
  get_row(packed, row, codes);
  decode_row(codes, packed.packing.format, values);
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

}  // namespace ingot::reference
