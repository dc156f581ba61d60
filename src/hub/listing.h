#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/json.h"

namespace ingot::hub {

struct RemoteFile {
  std::string path;
  uint64_t size = 0;
  // The SHA-256 of a large file or the Git object id of a small one, which is also its name in the cache.
  // Empty if the hub hides it, as it does for gated files.
  std::string digest;
};

// The files of one commit, by path.
using Listing = std::map<std::string, RemoteFile>;

// Adds the files among `entries`, an answer of the hub's tree API. Paths that could leave the cache are left
// out, and a malformed entry is a failure.
void add_files(Listing& listing, const Json& entries);

// The inverse of add_files().
Json to_json(const Listing& listing);

}  // namespace ingot::hub
