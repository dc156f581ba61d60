#pragma once

#include "tasks/speech/windowed/network.h"
#include "tasks/speech/windowed/token_rules.h"

namespace ingot::windowed {

// Answers a window's request as transformers' beam search does, under the checkpoint's BeamRules. The request
// has no constraint: each text follows its own copy of the rules.
Generation search_beams(EncodedWindow& window, const Settings& settings, Request request, int width,
                        const TokenRules& token_rules);

}  // namespace ingot::windowed
