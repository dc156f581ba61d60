// What every task takes from an .ingot file in the same way.
#pragma once

#include "artifact/artifact.h"
#include "runtime/instance.h"
#include "text/tokenizer.h"

namespace ingot {

// Nothing if the file has none.
std::optional<Tokenizer> stored_tokenizer(const Artifact& artifact);

// The task's list of ids under `key`.
std::vector<Token> stored_ids(const Json& task, std::string_view key);

// A device of its own copies the weights, so their mapped pages can go. The processor computes on those.
InstanceOptions releasing_copied_weights(InstanceOptions options, const Artifact& artifact,
                                         const Backend& backend);

}  // namespace ingot
