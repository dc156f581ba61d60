// What every task takes from an .ingot file in the same way.
#pragma once

#include "artifact/artifact.h"
#include "runtime/instance.h"
#include "text/tokenizer.h"

namespace ingot {

// Calls `read`, and puts the file's name before whatever that refuses.
auto blaming_file(const Artifact& artifact, const auto& read,
                  std::string_view remedy = ". Export the model again") {
  try {
    return read();
  } catch (const InputError& error) {
    const std::string origin = artifact.file().path().string();
    if (std::string_view(error.what()).starts_with(origin)) throw;
    refuse("{}: {}{}", origin, error.what(), remedy);
  }
}

// Refuses a model that lacks it.
const Function& stored_function(const Artifact& artifact, std::string_view name);

// Nothing if the file has none.
std::optional<Tokenizer> stored_tokenizer(const Artifact& artifact);

// The task's list of ids under `key`.
std::vector<Token> stored_ids(const Json& task, std::string_view key);

// For an instance whose weights lie in the artifact's mapping. A device of its own copies them, so their
// pages can go. The processor computes on those, so the file must not change.
InstanceOptions with_mapped_weights(InstanceOptions options, const Artifact& artifact,
                                    const Backend& backend);

}  // namespace ingot
