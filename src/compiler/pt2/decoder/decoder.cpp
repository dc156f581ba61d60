#include "compiler/pt2/decoder/decoder.h"

#include "compiler/passes/passes.h"
#include "compiler/pt2/decoder/tokenwise.h"
#include "compiler/pt2/graph/constants.h"
#include "ir/ops.h"
#include "ir/rewrite.h"
#include "ir/state_groups.h"

namespace ingot::pt2 {
namespace {

using op::Attend;

class DecoderBuilder {
 public:
  DecoderBuilder(Draft& draft, const Signature& signature)
      : draft_(draft),
        signature_(signature),
        single_(draft_.module.functions.at(0)),
        uses_(single_),
        tokenwise_(draft_.module, single_, many_) {}

  int64_t build() {
    bind_inputs();
    const std::vector<const Node*> nodes = needed_nodes();
    const auto head =
        std::ranges::find(nodes.rbegin(), nodes.rend(), std::string(op::Linear::kName), &Node::op);
    if (head == nodes.rend()) refuse("it has no linear layer");
    for (const Node* node : nodes) {
      // Only the rows that need logits go through the last linear layer.
      if (node == *head)
        tokenwise_.bind(node->inputs[0],
                        append(draft_.module, many_, op::TakeRows{},
                               {tokenwise_.rows_of(node->inputs[0], tokens_), output_rows_}));
      if (node->op == Attend::kName) {
        add_attention(*node);
      } else {
        tokenwise_.add(*node);
      }
    }
    if (layers_.empty()) refuse("it has no attention");
    many_.outputs = {tokenwise_.rows_of(single_.outputs[0], outputs_)};
    many_.values[many_.outputs[0]].name = "logits";
    find_windows();
    draft_.module.functions = {std::move(many_)};
    remove_dead_weights(draft_);
    group_states_by_window(draft_.module);
    return context_;
  }

 private:
  struct Layer {
    size_t node = 0;
    ValueId mask = kAbsent;
    std::array<ValueId, 2> places{};  // where it writes its keys and its values
  };

  void bind_inputs() {
    const auto of_rank = [&](size_t rank) {
      const auto found = std::ranges::find_if(signature_.inputs, [&](const Port& port) {
        return !is_real(port.type) && port.shape.size() == rank;
      });
      return found == signature_.inputs.end() ? "" : found->name;
    };
    const std::map<std::string, ValueId> inputs = {{of_rank(2), ids_}, {of_rank(1), positions_}};
    if (signature_.inputs.size() != 2 || inputs.contains("") || signature_.outputs.empty() ||
        !is_real(signature_.outputs[0].type))
      refuse("it does not take just ids and positions, and give logits");
    if (!signature_.statements.empty()) refuse("it branches, loops or reads a number from a tensor");
    for (const ValueId id : single_.inputs) {
      const auto found = inputs.find(single_.values[id].name);
      if (found == inputs.end()) continue;
      if (element_count(tokenwise_.shape_of(id)) != 1) refuse("it cannot take one token of one sequence");
      tokenwise_.bind(id, found->second);
    }
  }

  const Node* before_views(ValueId& id) const {
    const Node* node = uses_.producer(id);
    for (; node != nullptr && node->op == op::View::kName; node = uses_.producer(id)) id = node->inputs[0];
    return node;
  }

  // The write into a buffer that gives an attention these keys or values, which are [1, length, heads, size].
  const Node& cache_write(ValueId id) const {
    const Shape read = tokenwise_.shape_of(id);
    const Node* node = before_views(id);
    const auto transpose = match<op::Transpose>(node);
    const bool has_heads_first = transpose && transpose->order == Shape{1, 0, 2} &&
                                 tokenwise_.shape_of(node->inputs[0]) == Shape{read[2], read[1], read[3]};
    if (has_heads_first) node = before_views(id = node->inputs[0]);
    const auto scatter = match<op::Scatter>(node);
    const Shape lying =
        has_heads_first ? Shape{read[2], read[1], read[3]} : Shape{1, read[1], read[2] * read[3]};
    if (scatter) id = node->inputs[0];
    if (!scatter || scatter->accumulate || read[0] != 1 || tokenwise_.shape_of(node->inputs[0]) != lying ||
        element_count(tokenwise_.shape_of(node->inputs[1])) != 1 || before_views(id) != nullptr ||
        single_.values[id].weight >= 0)
      refuse("an attention reads something other than a static cache");
    return *node;
  }

  // In their order. What only moves the caches about is left out.
  std::vector<const Node*> needed_nodes() const {
    std::set<ValueId> needed = {single_.outputs.at(0)};
    std::vector<const Node*> nodes;
    for (auto node = single_.nodes.rbegin(); node != single_.nodes.rend(); ++node) {
      if (std::ranges::none_of(node->outputs, [&](ValueId id) { return needed.contains(id); })) continue;
      nodes.push_back(&*node);
      for (size_t input = 0; input < node->inputs.size(); ++input) {
        if (node->op == Attend::kName && (input == Attend::kK || input == Attend::kV)) {
          const Node& write = cache_write(node->inputs[input]);
          needed.insert({write.inputs[1], write.inputs[2]});
        } else {
          needed.insert(node->inputs[input]);
        }
      }
    }
    std::ranges::reverse(nodes);
    return nodes;
  }

  void add_attention(const Node& node) {
    const auto options = from_attributes<Attend>(node.attributes);
    const Shape keys = tokenwise_.shape_of(node.inputs[Attend::kK]),
                values = tokenwise_.shape_of(node.inputs[Attend::kV]);
    const ValueId mask = input_or_absent(node, Attend::kMask);
    if (options.causal || mask == kAbsent || element_count(tokenwise_.shape_of(mask)) != keys[1] ||
        (context_ != 0 && context_ != keys[1]))
      refuse("its layers do not share one length of cache, and one mask among their heads");
    context_ = keys[1];
    const State state{.name = str("layers.{}", layers_.size()),
                      .kv_heads = static_cast<int>(keys[2]),
                      .head_size = static_cast<int>(keys[3]),
                      .value_size = values[3] == keys[3] ? 0 : static_cast<int>(values[3])};
    verify_state(state);
    draft_.module.states.push_back(state);
    const Node &of_keys = cache_write(node.inputs[Attend::kK]),
               &of_values = cache_write(node.inputs[Attend::kV]);
    const auto rows = [&](ValueId old) { return tokenwise_.rows_of(old, tokens_); };
    Layer layer{0, rows(mask), {rows(of_keys.inputs[1]), rows(of_values.inputs[1])}};
    const ValueId mixed =
        append(draft_.module, many_, op::Attention{.scale = options.scale},
               {rows(node.inputs[Attend::kQ]), rows(of_keys.inputs[2]), rows(of_values.inputs[2])},
               static_cast<int>(layers_.size()));
    layer.node = many_.nodes.size() - 1;
    layers_.push_back(layer);
    tokenwise_.bind(node.outputs[0], mixed);
  }

  // Each layer's mask and places, for tokens at these positions.
  std::vector<std::vector<float>> probe(const std::vector<int32_t>& positions) const {
    Draft part{{draft_.module.weights, {}, {many_}}, draft_.sources};
    Function& function = part.module.functions[0];
    function.outputs.clear();
    for (const Layer& layer : layers_)
      function.outputs.insert(function.outputs.end(), {layer.mask, layer.places[0], layer.places[1]});
    for (Node& node : function.nodes) node.state = -1;
    remove_dead_nodes(function);
    if (!Uses(function).readers(ids_).empty()) refuse("its mask depends on the tokens");
    remove_dead_weights(part);
    const Bytes given = std::as_bytes(std::span(positions));
    return compute(part, {{std::ssize(positions), std::ssize(positions)}, {given, given, given}});
  }

  // The masks and places are functions of the position alone, so a sample of positions shows what they mean.
  void find_windows() {
    constexpr int64_t kSamples = 12;
    constexpr float kMasked = -1e4F;
    std::vector<int32_t> positions;
    positions.reserve(kSamples);
    for (int64_t index = 0; index < kSamples; ++index)
      positions.push_back(
          static_cast<int32_t>((context_ - 1) * index * index / (kSamples - 1) / (kSamples - 1)));
    const std::vector<std::vector<float>> found = probe(positions);
    for (size_t index = 0; index < layers_.size(); ++index) {
      const std::span mask(found[3 * index]);
      const int64_t seen = std::ranges::count(mask.last(context_), 0.0F);
      for (int64_t row = 0; row < kSamples; ++row) {
        const int64_t position = positions[row];
        bool is_right = seen > 0;
        for (const size_t part : {1, 2})
          is_right = is_right && std::bit_cast<int32_t>(found[3 * index + part][row]) == position;
        for (int64_t key = 0; key < context_; ++key) {
          const float added = mask[row * context_ + key];
          is_right = is_right && (key <= position && position - key < seen ? added == 0 : added <= kMasked);
        }
        if (!is_right) refuse("its layer {} does not attend to just the tokens up to each one", index);
      }
      many_.nodes[layers_[index].node].attributes.set("window", seen == context_ ? 0 : seen);
    }
  }

  Draft& draft_;
  const Signature& signature_;
  const Function single_;
  const Uses uses_;
  Function many_{.name = kDecoderFunction};
  const Dim tokens_ = add_symbol(many_, "tokens", INT32_MAX),
            outputs_ = add_symbol(many_, "outputs", INT32_MAX);
  const ValueId ids_ = add_input(many_, "tokens", {DType::kI32, {tokens_}}),
                positions_ = add_input(many_, "positions", {DType::kI32, {tokens_}}),
                output_rows_ = add_input(many_, "output_rows", {DType::kI32, {outputs_}});
  Tokenwise tokenwise_;
  std::vector<Layer> layers_;
  int64_t context_ = 0;
};

}  // namespace

int64_t make_decoder(Draft& draft, const Signature& signature, std::string_view origin) {
  try {
    return DecoderBuilder(draft, signature).build();
  } catch (const InputError& error) {
    refuse(
        "{}: cannot generate text, since {}. Export it with transformers' convert_and_export_with_cache(), "
        "or run it with `ingot call`",
        origin, error.what());
  }
}

}  // namespace ingot::pt2
