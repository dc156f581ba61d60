// The names that export and the runtime share for a model that generates text.
#pragma once

namespace ingot::text_task {

inline constexpr const char* kTokenizerAsset = "tokenizer";
inline constexpr const char* kTemplateAsset = "chat_template";
inline constexpr const char* kToolTemplateAsset = "chat_template.tool_use";

}  // namespace ingot::text_task
