#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ingot::hub {

// An http or https address.
struct Url {
  bool secure = false;
  std::string user;
  std::string password;
  std::string host;  // in lower case, and without the brackets of an IPv6 address
  int port = 0;
  std::string target;  // the path and the query, still percent-encoded

  static std::optional<Url> parse(std::string_view text);
  // Where a Location or Link header of a response from this address points.
  std::optional<Url> resolve(std::string_view reference) const;
  // Scheme, host and port. It holds no password and no signed query, so messages may show it.
  std::string origin() const;
};

// The proxy that HTTPS_PROXY, HTTP_PROXY and NO_PROXY (in either case) prescribe for `url`.
std::optional<Url> proxy_for(const Url& url);

// Encodes all but letters, digits, "-._~" and the characters in `keep`.
std::string percent_encode(std::string_view text, std::string_view keep = "");
std::string percent_decode(std::string_view text);

}  // namespace ingot::hub
