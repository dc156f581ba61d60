#pragma once

#include <cstdint>
#include <string>

#include "base/progress.h"
#include "hub/api.h"
#include "hub/cache.h"
#include "hub/hub.h"

namespace ingot::hub {

// How much download() has left to transfer.
uint64_t bytes_to_download(const Cache& cache, const RemoteFile& file);

// Puts `file` into the commit's snapshot. It goes on from what an earlier process left, and the file appears
// only once its size and checksum are right. `progress` may be null. `check` is shown the start of a large
// file as it arrives, and may refuse it.
void download(Api& api, const Cache& cache, const std::string& commit, const RemoteFile& file,
              Progress* progress, const Check& check = {});

}  // namespace ingot::hub
