// The files that hold an AtomicFile's contents until they are whole. A killed process may leave one behind.
#pragma once

#include <vector>

#include "base/file.h"

namespace ingot {

// A name in `folder` that no other process takes, even one in another container or on another host.
Path new_partial_file(const Path& folder);

// Marks the file as in use for as long as the descriptor is open. Call it before the first write.
void claim_partial_file(int descriptor);

// Those in `folder` whose writer has ended.
std::vector<Path> abandoned_partial_files(const Path& folder);

}  // namespace ingot
