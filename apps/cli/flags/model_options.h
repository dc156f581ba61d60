#pragma once

#include "cli/commands.h"

namespace ingot::cli {

// What open_model() takes, from the flags that commands share.
OpenOptions model_options(Use use, const ModelFlags& model, const DeviceFlags& device);
// `flags` are in_own_terms(), and `workload` holds unless --mode names another.
OpenOptions with_engine_flags(OpenOptions options, const EngineFlags& flags, Workload workload);

}  // namespace ingot::cli
