#pragma once

#include "tasks/chat/call_format.h"
#include "tasks/language_model.h"

namespace ingot {

// What a model's chat template can express, as trial conversations show.
struct TemplateTraits {
  bool lists_tools = false;
  bool writes_calls = false;
  std::optional<CallFormat> call_format;  // empty if the calls are written in none that we read
  bool reasons = false;

  // A trial that the template refuses, or a missing template, leaves its traits false.
  static TemplateTraits of(const LanguageModel& model);
};

}  // namespace ingot
