#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/foreign/executorch/aliases.h"

namespace ingot::cli {

struct Translation {
  std::vector<std::string> arguments;
  std::vector<std::string> notices;
};

// Whether one of the command's own flags takes a value. Nothing if it has no such flag.
using OwnFlags = std::function<std::optional<bool>(const std::string& flag)>;

// Rewrites the arguments that follow a command's name, as argparse or gflags would read them, into the
// command's own. What the table does not know stays as it is.
Translation translate(std::span<const std::string> arguments, std::span<const Alias> aliases,
                      const OwnFlags& own);

}  // namespace ingot::cli
