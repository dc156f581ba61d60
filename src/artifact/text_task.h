// The task description and the assets of a model that generates text, as export writes and the runtime reads
// them.
#pragma once

#include <string_view>

namespace ingot::text_task {

inline constexpr std::string_view kKind = "generate";
inline constexpr const char* kTokenizerAsset = "tokenizer";
inline constexpr const char* kTemplateAsset = "chat_template";

}  // namespace ingot::text_task
