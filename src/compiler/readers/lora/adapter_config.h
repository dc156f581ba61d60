#pragma once

#include "compiler/readers/config.h"
#include "text/tokenizer/regex.h"

namespace ingot {

// peft's LoraConfig. A `module` is named as in the model that was trained, such as
// model.layers.0.mlp.up_proj.
class AdapterConfig {
 public:
  static constexpr std::string_view kFile = "adapter_config.json";

  // Refuses another method than LoRA, and a variant that is no sum of the base's weights and its own.
  explicit AdapterConfig(Config config);

  const Config& keys() const { return config_; }
  // Refuses a module that has factors although the lists of targets leave it out, since peft would drop them.
  void check_is_target(const std::string& module) const;
  int64_t rank(const std::string& module) const;
  // What the product of the factors is multiplied by.
  float scale(const std::string& module) const;
  // Whether the adapter has a copy of the module that holds this tensor, which then is tied to no other.
  bool copies(const std::string& tensor) const;
  // The rows of the module's matrix that were trained whole.
  std::vector<int64_t> trained_tokens(const std::string& module) const;

 private:
  // A number for each module: that of the first pattern which matches it.
  class ByModule {
   public:
    ByModule(const Config& config, std::string_view usual_key, std::string_view patterns_key);
    double operator()(const std::string& module) const;

   private:
    double usual_;
    std::vector<std::pair<Regex, double>> patterns_;
  };

  Config config_;
  ByModule ranks_;
  ByModule alphas_;
};

}  // namespace ingot
