// transformers' GenerationConfig, for a model that generates text.
#pragma once

#include "compiler/readers/config.h"

namespace ingot {

// The folder's generation_config.json, or else the keys that older versions of transformers left in `config`.
Config find_generation_config(const Path& folder, const Config& config);

// The task's `sampling` (docs/file-format.md). Refuses a way of decoding that Ingot does not have.
Json sampling_defaults(const Config& generation);

}  // namespace ingot
