#include "hub/url.h"

#include <algorithm>
#include <memory>

#include "base/error.h"
#include "base/strings.h"
#include "hub/libraries.h"

namespace ingot::hub {
namespace {

using CurlText = std::unique_ptr<char, decltype(Curl::free)>;

// Each reference after the first is relative to the one before it.
std::optional<Url> follow(std::initializer_list<std::string> references) {
  const std::unique_ptr<CURLU, decltype(Curl::url_cleanup)> url(curl().url(), curl().url_cleanup);
  for (const std::string& reference : references) {
    if (curl().url_set(url.get(), CURLUPART_URL, reference.c_str(), 0) != CURLUE_OK) return std::nullopt;
  }
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl().url_get(url.get(), which, &text, CURLU_NO_DEFAULT_PORT);
    const CurlText owned(text, curl().free);
    return std::string(text != nullptr ? text : "");
  };
  const std::string scheme = part(CURLUPART_SCHEME), port = part(CURLUPART_PORT);
  if (scheme != "http" && scheme != "https") return std::nullopt;
  return Url{
      .text = part(CURLUPART_URL),
      .origin = str("{}://{}{}{}", scheme, lower_case(part(CURLUPART_HOST)), port.empty() ? "" : ":", port),
      .path = part(CURLUPART_PATH)};
}

std::string_view whole_target(std::string_view reference) {
  if (const size_t slashes = reference.find("//");
      slashes != kNowhere && slashes == reference.find_first_of("/?#"))
    reference.remove_prefix(std::min(reference.find_first_of("/?#", slashes + 2), reference.size()));
  const bool needs_encoding =
      std::ranges::any_of(reference, [](unsigned char c) { return c <= ' ' || c > '~'; });
  return reference.starts_with('/') && !needs_encoding ? reference.substr(0, reference.find('#')) : "";
}

}  // namespace

std::optional<Url> Url::parse(const std::string& text) { return follow({text}); }

std::optional<Url> Url::resolve(const std::string& reference) const {
  std::optional<Url> url = reference.empty() ? std::nullopt : follow({text, reference});
  if (url) url->exact_target = whole_target(reference);
  return url;
}

std::string percent_encode(std::string_view text) {
  const CurlText encoded(curl().escape(nullptr, std::string(text).c_str(), std::ssize(text)), curl().free);
  if (!encoded) throw std::bad_alloc();
  return encoded.get();
}

std::string percent_decode(std::string_view text) {
  if (text.find('%') == kNowhere) return std::string(text);  // as in most names, which then load no library
  int size = 0;
  const CurlText decoded(curl().unescape(nullptr, text.data(), std::ssize(text), &size), curl().free);
  if (!decoded) throw std::bad_alloc();
  return {decoded.get(), static_cast<size_t>(size)};
}

}  // namespace ingot::hub
