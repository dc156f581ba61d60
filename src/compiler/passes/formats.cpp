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
  int more_bits = 0;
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

// The matrices that gain the most from a further bit, in that order. Those of one input go together, so that
// they can still be merged.
struct Candidates {
  std::vector<std::vector<int>> projections;  // queries, keys and values
  std::vector<std::vector<int>> outputs;      // of attention
  std::vector<std::vector<int>> downs;        // of feed-forward layers
  bool has_experts = false;
};

Candidates find_candidates(const Module& module, const Function& function) {
  const Uses uses(function);
  Candidates found;
  std::map<ValueId, std::vector<int>> projections;
  bool after_attention = false;
  for (const Node& node : function.nodes) {
    after_attention |= is_attention(&node);
    if (node.op == op::Mixture::kName) {
      found.downs.push_back({function.values[node.inputs[op::Mixture::kDown]].weight});
      found.has_experts = true;
    }
    if (node.op != op::Linear::kName) continue;
    const int matrix = matrix_of(function, node);
    if (reaches(uses, node.outputs[0], is_attention)) {
      projections[node.inputs[0]].push_back(matrix);
    } else if (std::exchange(after_attention, false)) {
      found.outputs.push_back({matrix});
    } else if (const Shape& shape = module.weights[matrix].shape;
               shape[0] < shape[1] && !steers(shape, uses.readers(node.outputs[0]))) {
      found.downs.push_back({matrix});
    }
  }
  for (auto& [input, matrices] : projections) found.projections.push_back(std::move(matrices));
  return found;
}

// A narrow model loses far more. llama.cpp's types of the same names give it another bit where their blocks
// of 256 do not fit, so that is the size that people expect.
bool is_narrow(const Module& module, const Candidates& candidates) {
  if (module.states.empty() || candidates.projections.empty()) return false;
  const int64_t width = module.weights[candidates.projections[0][0]].shape.back();
  return width > 256 && width < 2048 && width % 256 != 0;
}

// Hands out a part of a bit for each weight of the layers, from the first layer on.
void spend_bits(const Module& module, int bits, std::vector<Role>& roles) {
  const Candidates candidates = find_candidates(module, module.functions[0]);
  const int least = bits < 5 && is_narrow(module, candidates) ? 1 : 0;
  const bool is_tight = bits + least < 4;
  double allowance = 0;
  for (size_t index = 0; index < roles.size(); ++index) {
    const Weight& weight = module.weights[index];
    if (!weight.packing || roles[index].embeds || roles[index].is_head) continue;
    allowance += (is_tight ? 0.3 : 0.25) * static_cast<double>(element_count(weight.shape));
    roles[index].more_bits = least;
  }
  const auto raise = [&](const std::vector<std::vector<int>>& sets, int more) {
    for (const std::vector<int>& matrices : sets) {
      for (const int matrix : matrices)
        allowance -= static_cast<double>(more * element_count(module.weights[matrix].shape));
      if (allowance < 0) return;
      for (const int matrix : matrices) roles[matrix].more_bits += more;
    }
  };
  // Next to their experts, a mixture's other matrices cost little.
  const int for_attention = is_tight && !candidates.has_experts ? 1 : 2;
  raise(candidates.projections, for_attention);
  if (!is_tight && !candidates.has_experts) return;
  raise(candidates.outputs, for_attention);
  if (is_tight) raise(candidates.downs, 1);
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
  return role.more_bits > 0
             ? Format{integer_encoding(std::min(base->bits() + role.more_bits, 6)).value(), base->group}
             : base;
}

}  // namespace

std::vector<Format> choose_formats(const Draft& draft, const ExportOptions& options) {
  std::vector<Role> roles = find_roles(draft.module);
  const bool is_speech = draft.module.find(kEncoderFunction) != nullptr;
  if (!is_speech && options.format && options.format->bits() < 6)
    spend_bits(draft.module, options.format->bits(), roles);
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
