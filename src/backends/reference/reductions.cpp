#include "ir/ops/reductions.h"

#include <cmath>
#include <numeric>

#include "backends/reference/kernels.h"

namespace ingot::reference {
namespace {

// Calls body(line, put) for each line of the first input along `axis`, where put(result, place, value) writes
// to the same line of a result.
void for_lines(const Step& step, int64_t axis, auto body) {
  Shape starts = step.inputs[0].shape;
  std::vector<double> line(std::exchange(starts[axis], 1));
  for_places(starts, [&](Shape place) {
    for (place[axis] = 0; place[axis] < std::ssize(line); ++place[axis])
      line[place[axis]] = element(step.inputs[0], place);
    body(line, [&](size_t result, int64_t at, double value) {
      place[axis] = at;
      set_element(step.outputs[result], place, value);
    });
  });
}

int64_t last_axis(const Step& step) { return std::ssize(step.inputs[0].shape) - 1; }

bool is_larger(double a, double b) { return a > b || (std::isnan(a) && !std::isnan(b)); }
bool is_smaller(double a, double b) { return is_larger(-a, -b); }

double wrapped_product(const std::vector<double>& line) {
  uint32_t product = 1;
  for (const double value : line) product *= static_cast<uint32_t>(static_cast<int32_t>(value));
  return static_cast<int32_t>(product);
}

double reduced(op::Reduction reduction, DType dtype, const std::vector<double>& line) {
  using enum op::Reduction;
  const double sum = std::accumulate(line.begin(), line.end(), 0.0);
  const auto largest = std::ranges::min_element(line, is_larger);
  const auto smallest = std::ranges::min_element(line, is_smaller);
  switch (reduction) {
    case kSum: return sum;
    case kMean: return sum / static_cast<double>(line.size());
    case kProduct:
      return dtype == DType::kI32 ? wrapped_product(line)
                                  : std::accumulate(line.begin(), line.end(), 1.0, std::multiplies());
    case kMaximum: return *largest;
    case kMinimum: return *smallest;
    case kArgMaximum: return static_cast<double>(largest - line.begin());
    case kArgMinimum: return static_cast<double>(smallest - line.begin());
  }
  return sum;
}

}  // namespace

void log_softmax(std::span<double> scores, bool hidden_is_nan) {
  const double largest = *std::ranges::min_element(scores, is_larger);
  if (largest == -INFINITY && !hidden_is_nan) return;
  double total = 0;
  for (const double score : scores) total += std::exp(score - largest);
  for (double& score : scores) score = score - largest - std::log(total);
}

void reduce(const Step& step, const Plan& /*plan*/) {
  const auto options = step.options<op::Reduce>();
  for_lines(step, options.axis, [&](const std::vector<double>& line, auto put) {
    put(0, 0, reduced(options.reduction, step.inputs[0].dtype, line));
  });
}

void cumulate(const Step& step, const Plan& /*plan*/) {
  const auto options = step.options<op::Cumulate>();
  for_lines(step, options.axis, [&](std::vector<double>& line, auto put) {
    for (int64_t at = 0; at < std::ssize(line); ++at) {
      if (at > 0) line[at] = combine(options.arithmetic, step.inputs[0].dtype, line[at - 1], line[at]);
      put(0, at, line[at]);
    }
  });
}

void softmax(const Step& step, const Plan& /*plan*/) {
  const auto options = step.options<op::Softmax>();
  for_lines(step, last_axis(step), [&](std::vector<double>& line, auto put) {
    log_softmax(line, options.hidden_is_nan);
    for (int64_t at = 0; at < std::ssize(line); ++at)
      put(0, at, options.logarithm ? line[at] : std::exp(line[at]));
  });
}

void top_k(const Step& step, const Plan& /*plan*/) {
  const bool smallest = step.options<op::TopK>().smallest;
  const auto precedes = [&](double a, double b) { return smallest ? is_larger(b, a) : is_larger(a, b); };
  for_lines(step, last_axis(step), [&](const std::vector<double>& line, auto put) {
    std::vector<int> order(line.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, precedes, [&](int at) { return line[at]; });
    for (int64_t at = 0; at < step.outputs[0].width(); ++at) {
      put(0, at, line[order[at]]);
      put(1, at, order[at]);
    }
  });
}

}  // namespace ingot::reference
