#pragma once

#include "base/json.h"

namespace ingot {

// Turns messages as OpenAI's API has them into those that chat templates expect. Content becomes a string
// unless it holds audio or images, and the arguments of calls become objects. Refuses a bad message by name.
Json::Array template_messages(const Json::Array& messages);

}  // namespace ingot
