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

void choose_formats(Draft& draft, const ExportOptions& options) {
  const std::set<int> heads = output_heads(draft.module);
  std::set<int> embeddings, encoder;
  for (const Function& function : draft.module.functions) {
    for (const Node& node : function.nodes) {
      if (match<op::Embed>(&node)) embeddings.insert(function.values[node.inputs[1]].weight);
      if (match<op::Linear>(&node) && function.name.starts_with("encode"))
        encoder.insert(function.values[node.inputs[1]].weight);
    }
  }
  bool all_f32 = true;
  std::set<std::string> losses;
  for (int index = 0; index < std::ssize(draft.sources); ++index) {
    Weight& weight = draft.module.weights[index];
    Source& source = draft.sources[index];
    if (!weight.packing) continue;
    std::optional<Format> format = options.format;
    if (options.encoder_format && encoder.contains(index)) format = options.encoder_format;
    const bool is_named = options.embedding_format && embeddings.contains(index);
    if (is_named) format = options.embedding_format;
    const Format chosen = format ? format_for(source->default_format(), *format,
                                              heads.contains(index) && !options.uniform && !is_named)
                                 : source->default_format();
    if (std::string loss = source->loss_as(chosen); !loss.empty()) losses.insert(std::move(loss));
    source = converted(source, chosen, weight.name);
    weight.packing = source->packing(options.layout);
    all_f32 = all_f32 && source->format().encoding == Encoding::kF32;
  }
  for (const std::string& loss : losses) post_notice(loss);
  for (State& state : draft.module.states) state.encoding = all_f32 ? Encoding::kF32 : Encoding::kF16;
}

}  // namespace ingot
