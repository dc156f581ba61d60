// What the flags of ExecuTorch's exporters and runners mean to Ingot.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace ingot::cli {

// Of a flag's rows, the first that fits its value applies. Lists are separated by spaces.
struct Alias {
  enum class Verdict : uint8_t { kHonoured, kNeedless, kImpossible };

  std::string_view names;
  // Empty for a switch. A * at the end of a value stands for any text.
  std::string_view values;
  Verdict verdict;
  // Ingot's own flags, as `--flag` or `--flag=value`; `=value` is the positional argument.
  // {} is the text that * stood for. After a ?, a flag yields to any other mention of it.
  std::string_view ours;
  std::string_view remark;
};

// Empty for a command that has none.
std::span<const Alias> aliases_of(std::string_view command);

}  // namespace ingot::cli
