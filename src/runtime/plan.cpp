#include "runtime/plan.h"

#include <algorithm>
#include <set>

namespace ingot {

Plan piece_of(const Plan& plan, size_t first, size_t count) {
  const auto steps = std::span(plan.steps).subspan(first, std::min(count, plan.steps.size() - first));
  Plan piece{{steps.begin(), steps.end()}, plan.results, plan.batch_shape, plan.batch};
  std::set<std::pair<const Buffer*, int64_t>> settled;  // wanted already, or written anew
  for (const Step& later : std::span(plan.steps).subspan(first + steps.size())) {
    for (const Tensor& input : later.inputs) {
      if (input.region.buffer != nullptr && settled.emplace(input.region.buffer, input.region.offset).second)
        piece.results.push_back(input);
    }
    for (const Tensor& output : later.outputs) settled.emplace(output.region.buffer, output.region.offset);
  }
  return piece;
}

}  // namespace ingot
