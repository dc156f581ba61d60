#include "compiler/readers/lora/adapter.h"

#include <algorithm>

#include "base/strings.h"
#include "compiler/readers/lora/low_rank.h"
#include "compiler/readers/renamed.h"
#include "compiler/readers/tensor_names.h"
#include "ir/printer.h"

namespace ingot {
namespace {

// What an adapter holds for one module.
struct Change {
  LowRankUpdate update;
  Source bias;
  Source token_rows;
};

// Null for a tensor that is no part of a change. `rest` is what follows the module's name.
Source* place_of(std::string_view rest, Change& change) {
  if (rest == "lora_A.weight" || rest == "lora_embedding_A") return &change.update.a;
  if (rest == "lora_B.weight" || rest == "lora_embedding_B") return &change.update.b;
  if (rest == "lora_magnitude_vector" || rest == "lora_magnitude_vector.weight")
    return &change.update.magnitude;
  if (rest == "lora_B.bias") return &change.bias;
  return rest == "trainable_tokens_delta" ? &change.token_rows : nullptr;
}

class Merger {
 public:
  Merger(const AdapterConfig& config, Checkpoint& checkpoint)
      : config_(config), checkpoint_(checkpoint), tensors_(checkpoint.tensors) {
    // GGUF files and Meta's layout have one name for the pair.
    if (tokens_.tied && tensors_.contains(tokens_.embedding)) {
      const Source embedding = tensors_.at(tokens_.embedding);
      is_tied_ = have_equal_values(*tensors_.try_emplace(tokens_.head, embedding).first->second, *embedding);
    }
  }

  void take(const std::string& stored_name, const Source& source) {
    // A state dict that peft did not save itself still names the adapter.
    const std::string name = unwrapped(renamed(stored_name, {{".default", ""}, {".token_adapter", ""}}));
    const size_t at = std::min(name.find(".lora_"), name.find(".trainable_tokens_"));
    if (at != std::string::npos && tensors_.contains(weight_of(name.substr(0, at)))) {
      Change& change = changes_[name.substr(0, at)];
      if (Source* place = place_of(name.substr(at + 1), change)) {
        *place = source;
        change.update.inputs_first |= name.find(".lora_embedding_") == at;
        return;
      }
    }
    const bool is_original = name.find(".original_module.") != std::string::npos;
    const std::string plain = renamed(name, {{".original_module", ""}, {".modules_to_save", ""}});
    (!is_original && config_.copies(plain) ? copies_ : replacements_)[usual_name(plain, checkpoint_.config)] =
        source;
  }

  void apply() {
    for (const auto& [name, source] : replacements_) tensors_[name] = source;
    share_with_partner(replacements_);
    for (const auto& [name, source] : copies_) tensors_[name] = source;
    if (config_.keys().flag("ensure_weight_tying")) share_with_partner(copies_);
    for (const auto& [module, change] : changes_) {
      if (change.token_rows) replace_tokens(module, change.token_rows);
    }
    for (const auto& [module, change] : changes_) {
      if (change.update.a || change.update.b || change.update.magnitude || change.bias)
        update(module, change);
    }
    follow_vocabulary();
  }

 private:
  std::string weight_of(const std::string& module) const {
    return usual_name(module + ".weight", checkpoint_.config);
  }

  void share_with_partner(const Tensors& given) {
    if (!is_tied_ || given.contains(tokens_.embedding) == given.contains(tokens_.head)) return;
    const Source& source = given.at(given.contains(tokens_.head) ? tokens_.head : tokens_.embedding);
    tensors_[tokens_.embedding] = tensors_[tokens_.head] = source;
  }

  [[noreturn]] void refuse_misfit(const std::string& module, const std::string& expected) const {
    refuse("{}: expected {} for {:.200}. Check that the adapter is complete and was trained on {}",
           config_.keys().origin(), expected, module, checkpoint_.path.string());
  }

  void replace_tokens(const std::string& module, const Source& rows) {
    const std::string name = weight_of(module);
    const Source matrix = tensors_.at(name);
    const std::vector<int64_t> indices = config_.trained_tokens(module);
    if (rows->shape() != Shape{std::ssize(indices), matrix->columns()} ||
        !std::ranges::all_of(indices, [&](int64_t index) { return index >= 0 && index < matrix->rows(); }))
      refuse_misfit(module, str("a row for each of trainable_token_indices, all below {},", matrix->rows()));
    tensors_[name] = with_rows_replaced(matrix, indices, rows);

    // The head follows the embedding unless the adapter has tokens or a copy for it.
    const auto trains_head = [&](const auto& each) {
      return each.second.token_rows && weight_of(each.first) == tokens_.head;
    };
    if (is_tied_ && name == tokens_.embedding && !copies_.contains(tokens_.head) &&
        std::ranges::none_of(changes_, trains_head))
      tensors_[tokens_.head] = tensors_[name];
  }

  void update(const std::string& module, const Change& change) {
    const std::string name = weight_of(module);
    config_.check_is_target(module);
    LowRankUpdate update = change.update;
    // peft goes by the kind of layer, whatever fan_in_fan_out says.
    update.inputs_first |= name.starts_with("transformer.h.");
    update.scale = config_.scale(module);
    const int64_t rank = config_.rank(module);
    if (!update.a || !update.b || update.a->rows() != rank || !update.fits(*tensors_.at(name))) {
      refuse_misfit(module, str("lora_A and lora_B of rank {} that fit the shape {}", rank,
                                to_string(tensors_.at(name)->shape())));
    }
    for (const auto& [key, tensor] : {std::pair{"use_dora", update.magnitude}, {"lora_bias", change.bias}}) {
      if (config_.keys().flag(key) == (tensor != nullptr)) continue;
      refuse_misfit(module, str("{} to agree with the tensors", key));
    }
    if (change.bias) add_bias(module, change, update.scale);
    tensors_[name] = updated(tensors_.at(name), std::move(update));
  }

  void add_bias(const std::string& module, const Change& change, float scale) {
    const Shape shape{change.update.b->rows()};
    const std::string scope = usual_name(module, checkpoint_.config) + ".";
    const auto own = tensors_.find(scope + "bias");
    const bool has_own = own != tensors_.end();
    if (change.bias->shape() != shape || (has_own && own->second->shape() != shape))
      refuse_misfit(module, str("biases of shape {}", to_string(shape)));
    std::vector<float> sum = has_own ? own->second->all_floats() : std::vector<float>(shape[0]);
    const std::vector<float> added = change.bias->all_floats();
    for (size_t i = 0; i < sum.size(); ++i) sum[i] += scale * added[i];
    tensors_[scope + (has_own ? "bias" : kAdapterBias)] = from_floats(shape, std::move(sum));
  }

  // An adapter that was trained with more tokens brings its embedding, and no config.json.
  void follow_vocabulary() {
    if (!replacements_.contains(tokens_.embedding) && !copies_.contains(tokens_.embedding)) return;
    const Json size = tensors_.at(tokens_.embedding)->rows();
    Config& config = checkpoint_.config;
    if (!config.has("text_config")) {
      config.set("vocab_size", size);
      return;
    }
    Json text = config["text_config"];
    text.set("vocab_size", size);
    config.set("text_config", std::move(text));
  }

  const AdapterConfig& config_;
  Checkpoint& checkpoint_;
  Tensors& tensors_;
  TokenMatrices tokens_ = TokenMatrices::of(checkpoint_.config);
  bool is_tied_ = false;
  Tensors replacements_;  // of the base's own tensors, such as trained biases and a resized embedding
  Tensors copies_;        // of modules_to_save
  std::map<std::string, Change> changes_;
};

}  // namespace

void apply_adapter(const AdapterConfig& config, const Tensors& adapter, Checkpoint& checkpoint) {
  if (adapter.empty()) {
    refuse(
        "{}: the adapter's weights are empty, as when a sharded model is saved without gathering it. Save it "
        "again",
        config.keys().origin());
  }
  Merger merger(config, checkpoint);
  for (const auto& [name, source] : adapter) merger.take(name, source);
  merger.apply();
}

}  // namespace ingot
