#include <set>

#include "base/notice.h"
#include "compiler/passes/passes.h"
#include "ir/ops/linear.h"
#include "ir/rewrite.h"

namespace ingot {
namespace {

// The matrices whose products are results, with no later layer to average their rounding errors out.
std::set<int> output_heads(const Module& module) {
  std::set<int> heads;
  for (const Function& function : module.functions) {
    const Uses uses(function);
    for (const ValueId output : function.outputs) {
      const Node* node = uses.producer(output);
      if (match<op::Linear>(node)) heads.insert(function.values[node->inputs[1]].weight);
    }
  }
  return heads;
}

Format format_for(Format stored, Format wanted, bool is_head) {
  if (is_head && wanted.encoding == Encoding::kInt4 && stored.encoding != Encoding::kInt4) {
    wanted.encoding = Encoding::kInt8;
  }
  // Rounding integers a second time would only lose.
  return stored.encoding == wanted.encoding && stored.group == wanted.group ? stored : wanted;
}

}  // namespace

void choose_formats(Draft& draft, std::optional<Format> format, Layout layout) {
  const std::set<int> heads = output_heads(draft.module);
  bool all_f32 = true;
  std::vector<std::string> rounded;
  for (int index = 0; index < std::ssize(draft.sources); ++index) {
    Weight& weight = draft.module.weights[index];
    Source& source = draft.sources[index];
    if (!weight.packing) continue;
    const Format chosen =
        format ? format_for(source->format(), *format, heads.contains(index)) : source->default_format();
    if (!format && chosen != source->format()) rounded.push_back(weight.name);
    source = converted(source, chosen, weight.name);
    weight.packing = source->packing(layout);
    all_f32 = all_f32 && source->format().encoding == Encoding::kF32;
  }
  if (!rounded.empty()) {
    notice("Rounding to int8 what none of Ingot's formats can hold as it is: {}{}", rounded[0],
           rounded.size() > 1 ? " and others" : "");
  }
  for (State& state : draft.module.states) state.encoding = all_f32 ? Encoding::kF32 : Encoding::kF16;
}

}  // namespace ingot
