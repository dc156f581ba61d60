#pragma once

#include "engine/request.h"
#include "server/parameters.h"
#include "tasks/language_model.h"

namespace ingot::server {

// The parameters that text and chat completions share.
struct GenerationSettings {
  SamplingOptions sampling;
  std::optional<int64_t> max_tokens;
  std::vector<Token> stop_tokens;
  std::vector<std::string> stops;
  bool ignore_eos = false;
  int64_t choices = 1;  // for each prompt
  bool stream = false;
  bool stream_usage = false;
  std::optional<int> likeliest;  // each route has its own spelling, and sets it
  std::string scope;             // of prefix reuse

  // For answer number `choice` to the prompt.
  Request request(Prompt prompt, int64_t choice) const;
};

inline constexpr int kMostLikeliest = 20;

// What is not given takes the model's own settings.
GenerationSettings read_generation_settings(Parameters& parameters, const LanguageModel& model);

}  // namespace ingot::server
