// The names that export and the runtime share for a model that generates text.
#pragma once

#include <string_view>

namespace ingot::text_task {

inline constexpr std::string_view kKind = "generate";
// The same with audio in the prompt, which also transcribes.
inline constexpr std::string_view kHearingKind = "transcribe_prompted";
inline constexpr const char* kTokenizerAsset = "tokenizer";
inline constexpr const char* kTemplateAsset = "chat_template";

}  // namespace ingot::text_task
