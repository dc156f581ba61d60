#include "ir/ops/products.h"

#include <cmath>

#include "backends/reference/kernels.h"

namespace ingot::reference {

void matmul(const Step& step, const Plan& /*plan*/) {
  const bool transposed = step.options<op::Matmul>().transposed;
  fill_places(step.outputs[0], [&](const Shape& place) {
    Shape in_a = place, in_b = place;
    const size_t last = place.size() - 1;
    in_b[last - 1] = place[last];
    double sum = 0;
    for (int64_t k = 0; k < step.inputs[0].width(); ++k) {
      in_a[last] = in_b[transposed ? last : last - 1] = k;
      sum += element(step.inputs[0], in_a) * element(step.inputs[1], in_b);
    }
    return sum;
  });
}

void attend(const Step& step, const Plan& /*plan*/) {
  const auto options = step.options<op::Attend>();
  const Tensor &q = step.inputs[op::Attend::kQ], &k = step.inputs[op::Attend::kK];
  const Tensor &v = step.inputs[op::Attend::kV], mask = step.input(op::Attend::kMask);
  std::vector<double> scores(k.shape[1]);
  for_places({q.shape[0], q.shape[1], q.shape[2]}, [&](const Shape& place) {
    const int64_t batch = place[0], query = place[1], head = place[2];
    const int64_t kv_head = head / (q.shape[2] / k.shape[2]);
    const auto row = [&](const Tensor& tensor, int64_t time, int64_t of_head) {
      return floats(tensor) + offset_of(tensor, {batch, time, of_head, 0});
    };
    for (int64_t key = 0; key < std::ssize(scores); ++key) {
      const float *a = row(q, query, head), *b = row(k, key, kv_head);
      double sum = 0;
      for (int64_t i = 0; i < q.width(); ++i) sum += double{a[i]} * b[i];
      scores[key] = sum * options.scale + (mask ? element(mask, {batch, head, query, key}) : 0);
      if (options.causal && key > query) scores[key] = -INFINITY;
    }
    log_softmax(scores, options.hidden_is_nan);
    std::vector<double> sums(v.width());
    for (int64_t key = 0; key < std::ssize(scores); ++key) {
      const double weight = std::exp(scores[key]);
      const float* value = row(v, key, kv_head);
      for (int64_t i = 0; i < v.width(); ++i) sums[i] += weight * value[i];
    }
    std::ranges::transform(sums, row(step.outputs[0], query, head),
                           [](double sum) { return static_cast<float>(sum); });
  });
}

}  // namespace ingot::reference
