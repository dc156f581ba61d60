// Audio that came in a request. It is judged by its content, and no name in it or beside it is ever opened.
#pragma once

#include "audio/source.h"

namespace ingot::server {

// `name` is for messages.
std::unique_ptr<audio::Source> open_audio(std::string_view bytes, const std::string& name);
std::unique_ptr<audio::Source> open_base64_audio(std::string_view text, const std::string& name);

}  // namespace ingot::server
