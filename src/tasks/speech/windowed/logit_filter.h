// The rules that keep a window's tokens well formed. They run between every two steps of the device.
#pragma once

#include "tasks/speech/windowed/settings.h"

namespace ingot::windowed {

// Sets the logits of the tokens that may not follow `generated` to -infinity, and returns the likeliest of
// the others. No logit may be NaN or +infinity.
Token filter_logits(std::span<float> logits, std::span<const Token> generated, const Settings& settings,
                    bool timestamps);

// The logarithm of the sum of e^logit, to about 1e-3, where `greatest` is the greatest logit. It skips runs
// of terms below e^-15 of the greatest, which are most of them.
float log_sum_exp(std::span<const float> logits, float greatest);

}  // namespace ingot::windowed
