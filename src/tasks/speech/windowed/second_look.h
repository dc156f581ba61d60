#pragma once

#include "tasks/speech/windowed/network.h"
#include "tasks/speech/windowed/token_rules.h"

namespace ingot::windowed {

// Greedy text with its doubtful choices weighed again. Where a word's token had little more than an even
// chance, the second best replaces it if the next few tokens are then likelier. `new_request` gives the one
// that `text` answers, without its constraint, `rules`.
Generation look_again(EncodedWindow& window, const Settings& settings,
                      const std::function<Request()>& new_request, const TokenRules& rules, Generation text);

}  // namespace ingot::windowed
