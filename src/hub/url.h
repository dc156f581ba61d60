#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ingot::hub {

// An http or https address, as libcurl reads it.
struct Url {
  std::string text;
  // Scheme, host and port. It holds no password and no signed query, so messages may show it.
  std::string origin;
  std::string path;  // still percent-encoded
  // The path and the query exactly as a server spelt them, if it gave them whole. libcurl respells %2f as
  // %2F, and a signature covers every byte.
  std::string exact_target;

  static std::optional<Url> parse(const std::string& text);
  // Where a Location or Link header of a response from this address points.
  std::optional<Url> resolve(const std::string& reference) const;

  bool is_secure() const { return origin.starts_with("https:"); }
};

// Encodes all but letters, digits and "-._~".
std::string percent_encode(std::string_view text);
std::string percent_decode(std::string_view text);

}  // namespace ingot::hub
