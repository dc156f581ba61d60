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

// For an instance whose weights lie in the artifact's mapping. A device of its own copies them, so their
// pages can go. The processor computes on those, so the file must not change.
InstanceOptions with_mapped_weights(InstanceOptions options, const Artifact& artifact,
                                    const Backend& backend);

}  // namespace ingot
