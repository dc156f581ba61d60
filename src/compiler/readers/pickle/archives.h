// Finds the members of archives where they lie, so that weights can be read from the mapping. Nothing is
// extracted, so a member's name is never a path.
#pragma once

#include <deque>
#include <map>
#include <vector>

#include "base/file.h"

namespace ingot {

using Members = std::map<std::string, Bytes, std::less<>>;

bool is_tar(Bytes contents);
// By the last part of their names.
Members tar_members(Bytes archive, std::string_view origin);
// A member that is compressed, which torch.save's never are, is refused unless there is room to inflate it
// into.
Members zip_members(Bytes archive, std::string_view origin,
                    std::deque<std::vector<std::byte>>* inflated = nullptr);

}  // namespace ingot
