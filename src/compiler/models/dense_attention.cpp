// The first branch of DenseDecoder's layers: projections, windows and positions.
#include <cmath>
#include <numeric>

#include "compiler/models/dense_decoder.h"

namespace ingot {
namespace {

using nn::Array;

constexpr std::string_view kQueryGrowth = "llama_4_scaling_beta";

std::string_view scaling_key(const Config& config) {
  return config.is_set("rope_scaling") ? "rope_scaling" : "rope_parameters";
}

// The settings of one kind of layer, as read_rope() takes them. In older files, only the layers without a
// window are scaled.
Config narrowed_to_kind(Config config, bool slides) {
  const Config parameters = config.section("rope_parameters");
  parameters.require("rope_type", Json());  // belongs under each kind of layer
  config.set("rope_parameters", parameters[slides ? "sliding_attention" : "full_attention"]);
  if (slides) config.set("rope_scaling", Json());
  if (slides && config.has("rope_local_base_freq")) config.set("rope_theta", config["rope_local_base_freq"]);
  const Config scaling = config.section(scaling_key(config));
  for (const char* key : {"rope_type", "type"}) {
    if (scaling[key] == Json("dynamic") || scaling[key] == Json("longrope"))
      scaling.reject(key, "a fixed scaling");
  }
  return config;
}

}  // namespace

State DenseDecoder::heads_of(int64_t /*index*/) const {
  return {.kv_heads = static_cast<int>(config_.size("num_key_value_heads", heads_)),
          .head_size = static_cast<int>(config_.size("head_dim", width_ / heads_))};
}

bool DenseDecoder::slides(int64_t index) const {
  using enum DenseFamily::Windows;
  const std::optional<bool> listed = is_layer_of("sliding_attention", config_, index);
  const DenseFamily::Windows windows = family_.windows;
  if (windows == kNone &&
      config_.integer("sliding_window", INT64_MAX) < config_.size("max_position_embeddings"))
    config_.reject("sliding_window", "none");
  if (windows == kNone || (windows >= kEveryLayerIfAsked && !config_.flag("use_sliding_window"))) {
    if (listed == true) config_.reject("layer_types", "full_attention for each layer");
    return false;
  }
  if (config_.mentions("sliding_window") && !config_.has("sliding_window")) return false;
  if (listed) return *listed;
  switch (windows) {
    case kAllButEveryFew:
      if (config_["sliding_window_pattern"].is_string()) {  // such as LLLG
        const std::string pattern = config_.text("sliding_window_pattern");
        return !pattern.empty() && pattern[index % pattern.size()] == 'L';
      }
      return (index + 1) % config_.size("sliding_window_pattern") != 0;
    case kLateLayersIfAsked: return index >= config_.integer("max_window_layers", 28);
    case kEvenLayersIfAsked: return index % 2 == 0 && index < config_.integer("max_window_layers", 28);
    case kUnturnedLayersIfAsked: return !turns(index);
    default: return true;
  }
}

int64_t DenseDecoder::window_of(int64_t index) const {
  return slides(index) ? config_.size("sliding_window", 4096) : 0;
}

bool DenseDecoder::turns(int64_t index) const {
  if (family_.turns_windows_only) return slides(index) || !config_.has("sliding_window");
  if (!follows("no_rope_layers")) return true;
  // Despite its name, it has a 1 for each layer with RoPE.
  const Json::Array listed = config_.list("no_rope_layers");
  if (listed.empty()) return (index + 1) % config_.size("no_rope_layer_interval") != 0;
  if (index >= std::ssize(listed)) config_.reject("no_rope_layers", "a number for each layer");
  return listed[index] != Json(0) && listed[index] != Json(false);
}

RopeTable DenseDecoder::rope_of(int64_t index) const {
  const bool is_windowed = window_of(index) > 0;
  Config config = family_.rope_by_kind ? narrowed_to_kind(config_, is_windowed) : config_;
  const std::string_view key = scaling_key(config);
  Json scaling = config[key];
  if (defaults_["rope_parameters"][kQueryGrowth].is_number()) scaling.set(kQueryGrowth, 0);
  // Phi-3's first files name LongRoPE so.
  if (scaling["long_factor"].is_array() &&
      (scaling["type"] == Json("yarn") || scaling["rope_type"] == Json("yarn")))
    scaling.set("rope_type", "longrope");
  config.set(key, scaling);
  constexpr std::string_view kPart = "partial_rotary_factor";
  return read_rope(config, rope_size(index),
                   follows(kPart) ? std::optional(defaults_.positive(kPart)) : std::nullopt);
}

Array DenseDecoder::angles_of(int64_t index) {
  const std::string kind = !family_.rope_by_kind ? "forward"
                           : slides(index)       ? "sliding_attention"
                                                 : "full_attention";
  Array& angles = made_[kind];
  if (angles) return angles;
  nn::Graph& graph = inputs_->graph;
  const Array positions = inputs_->positions;
  const RopeTable table = rope_of(index);
  const auto turn = [&](const std::string& name, const std::vector<float>& frequencies) {
    return graph.apply(op::Rotary{table.amplitude}, {positions, graph.constant(kind + name, frequencies)});
  };
  angles = turn(".rope_frequencies", table.frequencies);
  if (table.long_after == 0) return angles;
  // The engine adds long_after to all positions of a long sequence. Attention sees only their differences.
  const Array places = reshape(graph.apply(op::Math{op::MathFunction::kToFloat}, {positions}), {1});
  const Array limit = graph.constant("long_after", {static_cast<float>(table.long_after)});
  const Array is_short = graph.apply(op::Binary{op::Arithmetic::kLess}, {places, limit});
  return angles = graph.apply(op::Where{},
                              {is_short, angles, turn(".long_rope_frequencies", table.long_frequencies)});
}

// Ministral 3's queries grow with the logarithm of their position. Absent for other families.
Array DenseDecoder::query_gains() {
  const Config scaling = config_.section(scaling_key(config_));
  Array& gains = made_["query_gains"];
  if (gains || !scaling.is_set(kQueryGrowth)) return gains;
  nn::Graph& graph = inputs_->graph;
  const auto math = [&](op::MathFunction function, Array x) { return graph.apply(op::Math{function}, {x}); };
  const auto trained = static_cast<float>(scaling.size("original_max_position_embeddings"));
  // Half a position keeps a rounded quotient from falling short of a whole number.
  const Array spans =
      scale(math(op::MathFunction::kToFloat, inputs_->positions), 1 / trained, 0.5F / trained);
  const Array growth = math(op::MathFunction::kLogOnePlus, math(op::MathFunction::kFloor, spans));
  return gains = reshape(scale(growth, static_cast<float>(scaling.number(kQueryGrowth)), 1), {1});
}

Array DenseDecoder::turned(const Layer& layer, Array x, int64_t head_size) {
  return turns(layer.index) ? rope(x, angles_of(layer.index), head_size) : x;
}

DenseDecoder::Qkv DenseDecoder::project(const Layer& layer, Array x, const State& heads) {
  const Scope scope = layer.scope["self_attn"];
  const bool bias = family_.qkv_bias.in(config_);
  const int64_t size = heads.head_size, pairs = std::ssize(rope_of(layer.index).frequencies);
  const std::array<int64_t, 3> rows{heads_ * size, heads.kv_heads * size,
                                    int64_t{heads.kv_heads} * heads.value_head_size()};
  // The three may be stored as one matrix: one after another, or as GPT-NeoX has them, head by head.
  const bool by_head = scope.find("query_key_value.weight") != nullptr;
  const bool is_joint = by_head || scope.find("qkv_proj.weight");
  if (by_head) config_.require("num_key_value_heads", heads_);
  const auto part = [&](std::string_view name, int64_t which) {
    const bool reorders = family_.turns_neighbours && which < 2;
    if (!is_joint && !reorders) return strict_linear(scope[name], x, rows[which], bias);
    const auto pick = [&](Source source) {
      if (by_head) {
        source = rows_of(source, which * size, rows[which], size, 3 * size);
      } else if (is_joint) {
        source =
            rows_of(source, std::accumulate(rows.begin(), rows.begin() + which, int64_t{0}), rows[which]);
      }
      return reorders ? with_halves_apart(source, size, 2 * pairs) : source;
    };
    return linear_of_rows(scope[by_head    ? "query_key_value"
                                : is_joint ? "qkv_proj"
                                           : name],
                          scope[name], x, is_joint ? rows[0] + rows[1] + rows[2] : rows[which], bias, pick);
  };
  Qkv qkv{part("q_proj", 0), part("k_proj", 1), part("v_proj", 2)};
  qkv.q = qk_norm(scope["q_norm"], qkv.q, size);
  qkv.k = qk_norm(scope["k_norm"], qkv.k, size);
  for (Array* each : {&qkv.q, &qkv.k, &qkv.v}) {
    if (config_.has("clip_qkv")) *each = clamp(*each, static_cast<float>(config_.positive("clip_qkv")));
  }
  if (const Array gains = query_gains()) qkv.q = qkv.q * gains;
  return qkv;
}

Array DenseDecoder::qk_norm(const Scope& scope, Array x, int64_t head_size) const {
  using enum DenseFamily::QkNorms;
  if (family_.qk_norms == kNone || (follows("qk_layernorm") && !config_.flag("qk_layernorm"))) return x;
  if (family_.qk_norms != kOwnForEachHead)
    return norm(scope, x, family_.qk_norms == kEachHead ? head_size : 0);
  const int64_t heads = x.width() / head_size;
  std::vector<Source> gains;
  if (scope.find("weight"))
    gains.push_back(scope.require("weight", {heads, head_size}));  // as GGUF stacks them
  for (int64_t index = 0; index < heads && !scope.find("weight"); ++index)
    gains.push_back(scope["norms"][index].require("weight", {head_size}));
  nn::Graph& graph = scope.graph();
  return graph.apply(op::Norm{epsilon_, true}, {x, ones(graph, head_size)}) *
         graph.constant(scope.name("weight"), concatenated(gains)->all_floats());
}

op::Attention DenseDecoder::attention_options(const Layer& layer, const State& state) const {
  const auto usual =
      1 / std::sqrt(static_cast<float>(config_.positive("query_pre_attn_scalar", state.head_size)));
  constexpr std::string_view kCap = "attn_logit_softcapping";
  return {.scale = static_cast<float>(config_.positive("attention_multiplier", usual)),
          .window = static_cast<int>(layer.window),
          .soft_cap = config_.has(kCap) ? static_cast<float>(config_.positive(kCap)) : 0};
}

Array DenseDecoder::attend(const Layer& layer, const State& state, const Qkv& qkv) {
  return nn::attend(state, attention_options(layer, state), qkv.q, qkv.k, qkv.v);
}

Array DenseDecoder::mix(const Layer& layer, Array x) {
  const Scope scope = layer.scope["self_attn"];
  for (const char* mask : {"bias", "masked_bias"}) scope.graph().builder().ignore(scope.name(mask));
  State state = heads_of(layer.index);
  state.name = scope.path();
  Qkv qkv = project(layer, x, state);
  qkv.q = turned(layer, qkv.q, state.head_size);
  if (qkv.k) qkv.k = turned(layer, qkv.k, state.head_size);
  return strict_linear(scope["o_proj"], kept(layer, attend(layer, state, qkv)), width_,
                       family_.out_bias.in(config_));
}

}  // namespace ingot
