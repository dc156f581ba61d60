#include "compiler/readers/lora/adapter_config.h"

#include <algorithm>
#include <cmath>

#include "base/strings.h"

namespace ingot {
namespace {

[[noreturn]] void refuse_variant(const Config& config, std::string_view key) {
  refuse(
      "{} is {:.60}, and Ingot applies only plain LoRA, rsLoRA and DoRA. Merge the adapter with peft's "
      "merge_and_unload(), if it can be, and save that model",
      config.name(key), config[key].dump());
}

// peft names the switch of each new variant use_NAME or NAME_config.
bool selects_a_variant(std::string_view key) {
  constexpr std::string_view kFollowed[] = {"use_dora", "use_rslora"};
  constexpr std::string_view kForTraining[] = {"astra_config",  "corda_config",   "eva_config",
                                               "loftq_config",  "lora_ga_config", "megatron_config",
                                               "runtime_config"};
  if (std::ranges::count(kFollowed, key) + std::ranges::count(kForTraining, key) > 0) return false;
  return key.starts_with("use_") || key.ends_with("_config") || key == "alora_invocation_tokens" ||
         key == "layer_replication" || key == "target_parameters";
}

// The others subtract their first factors from the base, and the adapter fits only what that leaves.
void check_initialization(const Config& config) {
  constexpr std::string_view kKey = "init_lora_weights";
  constexpr std::string_view kKeepTheBase[] = {"gaussian", "eva", "orthogonal", "mica", "nora"};
  if (!config[kKey].is_string() || std::ranges::count(kKeepTheBase, lower_case(config.text(kKey))) > 0)
    return;
  refuse(
      "{} is {:.60}, which changed the base's weights before training. Save the adapter with "
      "path_initial_model_for_weight_conversion, or merge it with peft's merge_and_unload()",
      config.name(kKey), config[kKey].dump());
}

Config checked(Config config) {
  if (config.text("peft_type") != "LORA") refuse_variant(config, "peft_type");
  const std::string task = config.text("task_type", "");
  if (task.ends_with("_CLS") || task == "QUESTION_ANS") config.reject("task_type", "one that generates");
  for (const auto& [key, value] : config.members()) {
    if (config.is_set(key) && selects_a_variant(key)) refuse_variant(config, key);
  }
  check_initialization(config);
  return config;
}

}  // namespace

AdapterConfig::ByModule::ByModule(const Config& config, std::string_view usual_key,
                                  std::string_view patterns_key)
    : usual_(config.number(usual_key, 8)) {
  const Config patterns = config.section(patterns_key);
  for (const auto& [pattern, value] : patterns.members()) {
    const double number = value.as_number(patterns.name(pattern));
    try {
      patterns_.emplace_back(Regex(str(R"(^(.*\.)?({})$)", pattern)), number);
    } catch (const InputError& error) {
      refuse("{}: {}. Write the module's name there", patterns.name(pattern), error.what());
    }
  }
}

double AdapterConfig::ByModule::operator()(const std::string& module) const {
  Allowance allowance(module.size(), ". Simplify the patterns in adapter_config.json");
  for (const auto& [pattern, number] : patterns_) {
    if (!pattern.find_all(module, allowance).empty()) return number;
  }
  return usual_;
}

AdapterConfig::AdapterConfig(Config config)
    : config_(checked(std::move(config))),
      ranks_(config_, "r", "rank_pattern"),
      alphas_(config_, "lora_alpha", "alpha_pattern") {}

void AdapterConfig::check_is_target(const std::string& module) const {
  // Only a name's end is compared, and no pattern, since transformers renames the rest as it saves.
  const std::string last = module.substr(module.rfind('.') + 1);
  const auto lists = [&](std::string_view key, const auto& matches) {
    return std::ranges::any_of(config_.list(key), [&](const Json& each) {
      return matches("." + (each.is_string() ? each.as_string(key) : each.dump()));
    });
  };
  const auto require = [&](bool holds, std::string_view key) {
    if (holds) return;
    refuse("{} leaves out {:.200}, which the adapter has weights for. Restore that file as peft saved it",
           config_.name(key), module);
  };
  if (config_["exclude_modules"].is_array())
    require(
        !lists("exclude_modules", [&](const std::string& name) { return ("." + module).ends_with(name); }),
        "exclude_modules");
  if (!config_["target_modules"].is_array() || config_.flag("ensure_weight_tying")) return;
  require(lists("target_modules", [&](const std::string& name) { return name.ends_with("." + last); }),
          "target_modules");
  // A module that is listed by its whole name counts in any layer.
  if (config_.list("layers_to_transform").empty() ||
      lists("target_modules", [&](const std::string& name) { return name == "." + module; }))
    return;
  require(lists("layers_to_transform",
                [&](const std::string& layer) { return module.find(layer + ".") != std::string::npos; }),
          "layers_to_transform");
}

int64_t AdapterConfig::rank(const std::string& module) const {
  return static_cast<int64_t>(std::clamp<double>(ranks_(module), 1, INT32_MAX));
}

float AdapterConfig::scale(const std::string& module) const {
  const auto divisor = static_cast<double>(rank(module));
  return static_cast<float>(alphas_(module) / (config_.flag("use_rslora") ? std::sqrt(divisor) : divisor));
}

bool AdapterConfig::copies(const std::string& tensor) const {
  return std::ranges::any_of(config_.list("modules_to_save"), [&](const Json& module) {
    return tensor.find(module.as_string(config_.name("modules_to_save")) + ".") != std::string::npos;
  });
}

std::vector<int64_t> AdapterConfig::trained_tokens(const std::string& module) const {
  constexpr std::string_view kKey = "trainable_token_indices";
  Json::Array listed;
  if (config_[kKey].is_object()) {
    const Config by_module = config_.section(kKey);
    for (const auto& [ending, value] : by_module.members()) {
      if (module.ends_with(ending)) listed = by_module.list(ending);
    }
  } else {
    listed = config_.list(kKey);
  }
  std::vector<int64_t> indices;
  for (const Json& index : listed) indices.push_back(index.as_int(config_.name(kKey)));
  return indices;
}

}  // namespace ingot
