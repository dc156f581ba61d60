#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ingot::hub {

// owner/name[@revision][:tag][/file]. Every part is safe to use as a relative path.
struct Name {
  std::string repository;
  std::string revision = "main";
  std::string file;  // empty unless one weight file, or a folder, is named
  std::string tag;   // the quantization of a GGUF file, such as Q4_K_M

  static std::optional<Name> parse(std::string_view text);
};

// Whether `path` stays inside the folder that it is joined to.
bool is_safe_path(std::string_view path);

bool is_hexadecimal(std::string_view text, size_t digits);
inline bool is_commit(std::string_view text) { return is_hexadecimal(text, 40); }

}  // namespace ingot::hub
