#include <map>
#include <set>

#include "base/notice.h"
#include "compiler/passes/passes.h"
#include "ir/ops.h"
#include "ir/rewrite.h"

namespace ingot {
namespace {

// What a matrix does, as far as that decides its format.
struct Role {
  bool embeds = false;
  bool encodes = false;  // it is part of a speech model's encoder
  bool is_head = false;  // no later layer averages its errors out
  bool steers = false;   // a few outputs, such as a router's, that decide much
  bool is_favoured = false;
};

// Whether the value reaches a reader that `is_goal`, null for the caller, through nothing but reshaping and
// scaling.
bool reaches(const Uses& uses, ValueId value, bool (*is_goal)(const Node*)) {
  constexpr std::string_view kPassing[] = {op::Slice::kName,  op::Reshape::kName,  op::Norm::kName,
                                           op::Rope::kName,   op::Unary::kName,    op::View::kName,
                                           op::Narrow::kName, op::Transpose::kName};
  return std::ranges::any_of(uses.readers(value), [&](const Node* reader) {
    return is_goal(reader) || (reader != nullptr && std::ranges::count(kPassing, reader->op) > 0 &&
                               reaches(uses, reader->outputs[0], is_goal));
  });
}

bool is_caller(const Node* reader) { return reader == nullptr; }
bool is_attention(const Node* reader) {
  return match<op::Attention>(reader) || match<op::Remember>(reader) || match<op::Attend>(reader);
}

int matrix_of(const Function& function, const Node& node) { return function.values[node.inputs[1]].weight; }

bool steers(const Shape& shape, const std::vector<const Node*>& readers) {
  constexpr int64_t kFewRows = 512;
  const auto is_arithmetic = [](const Node* reader) { return match<op::Binary>(reader).has_value(); };
  return shape[0] < kFewRows && 4 * shape[0] <= shape[1] && std::ranges::none_of(readers, is_arithmetic);
}

// Queries, keys and values gain the most from each further bit. They get them from the first layer on, up to
// a share of all layers' weights. Those of one input go together, so that they can still be merged.
void favour_attention(const Module& module, const Function& function, std::vector<Role>& roles) {
  constexpr int64_t kShare = 8;
  int64_t allowance = 0;
  for (size_t index = 0; index < roles.size(); ++index) {
    const Weight& weight = module.weights[index];
    if (weight.packing && !roles[index].embeds && !roles[index].is_head)
      allowance += element_count(weight.shape);
  }
  const Uses uses(function);
  std::map<ValueId, std::vector<int>> projections;
  for (const Node& node : function.nodes) {
    if (node.op == op::Linear::kName && reaches(uses, node.outputs[0], is_attention))
      projections[node.inputs[0]].push_back(matrix_of(function, node));
  }
  for (const auto& [input, matrices] : projections) {
    for (const int matrix : matrices) allowance -= kShare * element_count(module.weights[matrix].shape);
    if (allowance < 0) return;
    for (const int matrix : matrices) roles[matrix].is_favoured = true;
  }
}

std::vector<Role> find_roles(const Module& module) {
  std::vector<Role> roles(module.weights.size());
  for (const Function& function : module.functions) {
    const Uses uses(function);
    for (const Node& node : function.nodes) {
      const bool embeds = node.op == op::Embed::kName;
      if (!embeds && node.op != op::Linear::kName) continue;
      const int matrix = matrix_of(function, node);
      const ValueId result = node.outputs[0];
      Role& role = roles[matrix];
      role.embeds |= embeds;
      role.encodes |= function.name == kEncoderFunction;
      if (embeds) continue;
      role.is_head |= reaches(uses, result, is_caller);
      role.steers |=
          steers(module.weights[matrix].shape, uses.readers(result)) && !reaches(uses, result, is_attention);
    }
  }
  return roles;
}

std::optional<Format> wanted_format(const Role& role, const ExportOptions& options, Format stored,
                                    Encoding for_head) {
  if (role.embeds && options.embedding_format) return options.embedding_format;
  const std::optional<Format> base =
      role.encodes && options.encoder_format ? options.encoder_format : options.format;
  if (base && base->encoding == Encoding::kFp8 && !options.uniform && stored.bits() > 8 &&
      (role.steers || role.is_head || role.embeds))
    return Format{Encoding::kInt8};
  if (!base || base->bits() >= 8 || options.uniform || stored.bits() <= base->bits()) return base;
  if (role.steers) return Format{Encoding::kInt8};
  if (role.is_head) return Format{for_head, base->group};
  return role.is_favoured ? Format{Encoding::kInt6, base->group} : base;
}

}  // namespace

std::vector<Format> choose_formats(const Draft& draft, const ExportOptions& options) {
  std::vector<Role> roles = find_roles(draft.module);
  const bool is_speech = draft.module.find(kEncoderFunction) != nullptr;
  if (!is_speech) favour_attention(draft.module, draft.module.functions[0], roles);
  // A speech model is not calibrated, and its head makes up for that with more bits.
  const Encoding for_head = is_speech ? Encoding::kInt8 : Encoding::kInt6;
  std::vector<Format> formats(roles.size());
  std::set<std::string> losses;
  for (size_t index = 0; index < roles.size(); ++index) {
    if (!draft.module.weights[index].packing) continue;
    const TensorSource& source = *draft.sources[index];
    const Format stored = source.default_format();
    const std::optional<Format> wanted = wanted_format(roles[index], options, stored, for_head);
    formats[index] = wanted.value_or(stored);
    // Rounding integers a second time would only lose.
    if (!options.uniform && formats[index].encoding == stored.encoding &&
        (formats[index].group == stored.group || !stored.is_plain_integer()))
      formats[index] = stored;
    if (std::string loss = source.loss_as(formats[index]); !loss.empty()) losses.insert(std::move(loss));
  }
  for (const std::string& loss : losses) post_notice(loss);
  return formats;
}

}  // namespace ingot
