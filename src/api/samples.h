// A caller's samples, as a source of sound.
#pragma once

#include "model/inputs.h"

namespace ingot::api {

// Waits for more samples, which stay valid until it is called again. None is the end.
using NextSamples = std::function<std::span<const float>()>;

std::unique_ptr<audio::Source> open_samples(NextSamples next, int rate);

}  // namespace ingot::api
