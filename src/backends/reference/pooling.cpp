#include "ir/ops/pooling.h"

#include <cmath>

#include "backends/reference/kernels.h"

namespace ingot::reference {

void pool_rows(const Step& step, const Plan& /*plan*/) {
  using enum op::Pooling;
  const auto options = step.options<op::PoolRows>();
  const Tensor& x = step.inputs[0];
  fill_rows(step, [&](int64_t text, int64_t column) {
    const op::RowRange range = options.taken(host_data<op::RowRange>(step.inputs[1].region)[text], x.rows());
    double largest = -INFINITY, sum = 0, total = 0;
    for (int32_t row = range.first; row < range.end; ++row) {
      const double value = at(x, row, column),
                   weight = options.pooling == kWeightedMean ? row - range.start + 1 : 1;
      if (value > largest || std::isnan(value)) largest = value;
      sum += weight * value;
      total += weight;
    }
    if (total == 0) return 0.0;
    return options.pooling == kMaximum ? largest
                                       : sum / (options.pooling == kRootMean ? std::sqrt(total) : total);
  });
}

}  // namespace ingot::reference
