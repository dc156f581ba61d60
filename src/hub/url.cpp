#include "hub/url.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/error.h"
#include "base/strings.h"

namespace ingot::hub {
namespace {

constexpr size_t kNone = std::string_view::npos;

int default_port(bool secure) { return secure ? 443 : 80; }

// The lower-case spelling wins, as in curl and Python.
std::optional<std::string> proxy_setting(const char* name) {
  const auto value = environment(lower_case(name).c_str());
  return value ? value : environment(name);
}

bool is_exempt_from_proxy(const Url& url) {
  const std::string list = lower_case(proxy_setting("NO_PROXY").value_or(""));
  const std::string host_and_port = str("{}:{}", url.host, url.port);
  return std::ranges::any_of(split(list, ','), [&](std::string_view entry) {
    entry = trim(entry);
    if (entry == "*") return true;
    entry.remove_prefix(std::min(entry.find_first_not_of("*."), entry.size()));
    const auto covers = [&](std::string_view host) {
      return host == entry || host.ends_with(str(".{}", entry));
    };
    return !entry.empty() && (covers(url.host) || covers(host_and_port));
  });
}

}  // namespace

std::optional<Url> Url::parse(std::string_view text) {
  const size_t scheme_end = text.find("://");
  const std::string scheme = lower_case(text.substr(0, scheme_end));
  if (scheme_end == kNone || (scheme != "http" && scheme != "https")) return std::nullopt;
  if (std::ranges::any_of(text, [](unsigned char c) { return c <= ' '; })) return std::nullopt;
  text = text.substr(0, text.find('#')).substr(scheme_end + 3);

  Url url{.secure = scheme == "https"};
  std::string_view authority = text.substr(0, text.find_first_of("/?"));
  url.target = text.substr(authority.size());
  if (!url.target.starts_with('/')) url.target.insert(0, "/");
  if (const size_t at = authority.rfind('@'); at != kNone) {
    const size_t colon = std::min(authority.find(':'), at);
    url.user = percent_decode(authority.substr(0, colon));
    if (colon < at) url.password = percent_decode(authority.substr(colon + 1, at - colon - 1));
    authority.remove_prefix(at + 1);
  }
  url.port = default_port(url.secure);
  if (const size_t colon = authority.rfind(':'); colon != kNone && !authority.ends_with(']')) {
    const int64_t port = parse_integer(authority.substr(colon + 1)).value_or(0);
    if (port < 1 || port > 65535) return std::nullopt;
    url.port = static_cast<int>(port);
    authority = authority.substr(0, colon);
  }
  if (authority.starts_with('[') && authority.ends_with(']'))
    authority = authority.substr(1, authority.size() - 2);
  if (authority.empty()) return std::nullopt;
  url.host = lower_case(authority);
  return url;
}

std::optional<Url> Url::resolve(std::string_view reference) const {
  if (reference.empty()) return std::nullopt;
  if (reference.starts_with("//")) return parse(str("{}:{}", secure ? "https" : "http", reference));
  if (reference.starts_with('/')) return parse(str("{}{}", origin(), reference));
  if (reference.find(':') < reference.find_first_of("/?")) return parse(reference);
  std::string base = target.substr(0, target.find('?'));
  if (!reference.starts_with('?')) base.erase(base.rfind('/') + 1);
  return parse(str("{}{}{}", origin(), base, reference));
}

std::string Url::origin() const {
  return str("{}://{}{}", secure ? "https" : "http", host.find(':') == kNone ? host : str("[{}]", host),
             port == default_port(secure) ? "" : str(":{}", port));
}

std::optional<Url> proxy_for(const Url& url) {
  const char* variable = url.secure ? "HTTPS_PROXY" : "HTTP_PROXY";
  const auto setting = proxy_setting(variable);
  if (!setting || is_exempt_from_proxy(url)) return std::nullopt;
  auto proxy = Url::parse(setting->find("://") == kNone ? "http://" + *setting : *setting);
  // The value is not quoted, since it may hold a password.
  if (!proxy || proxy->secure) {
    refuse("{} is not a plain HTTP proxy. Set it to http://[user:password@]host:port, or unset it", variable);
  }
  return proxy;
}

std::string percent_encode(std::string_view text, std::string_view keep) {
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (std::isalnum(byte) != 0 || std::string_view("-._~").find(c) != kNone || keep.find(c) != kNone) {
      encoded += c;
    } else {
      encoded += str("%{:02X}", byte);
    }
  }
  return encoded;
}

std::string percent_decode(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    unsigned char byte = 0;
    const bool escaped = text[i] == '%' && i + 2 < text.size() &&
                         std::from_chars(&text[i + 1], &text[i + 2] + 1, byte, 16).ptr == &text[i + 2] + 1;
    decoded += escaped ? static_cast<char>(byte) : text[i];
    if (escaped) i += 2;
  }
  return decoded;
}

}  // namespace ingot::hub
