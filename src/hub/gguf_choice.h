// Which of a repository's GGUF files a name means.
#pragma once

#include "hub/listing.h"
#include "hub/name.h"

namespace ingot::hub {

// The file, or its first part, by the name's tag or else by the usual preference. Empty if `folder` has none
// and there is no tag. Refuses a choice that is not clear.
std::string choose_gguf(const Name& name, const std::string& folder, const Listing& listing);

// Refuses several, and lists them.
std::string only_one(const Name& name, const std::vector<std::string>& files);

}  // namespace ingot::hub
