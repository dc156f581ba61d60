#include "hub/name.h"

#include <algorithm>
#include <array>
#include <cctype>

#include <span>

#include "base/error.h"
#include "base/strings.h"
#include "hub/hub.h"
#include "hub/url.h"

namespace ingot::hub {
namespace {

// The hub's rule. "--" is out because it separates the two parts in the cache's folder names.
bool is_identifier(std::string_view text) {
  const auto is_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  return !text.empty() && text.size() <= 96 && is_word(text.front()) && is_word(text.back()) &&
         std::ranges::all_of(text, [&](char c) { return is_word(c) || c == '-' || c == '.'; }) &&
         text.find("--") == std::string_view::npos && text.find("..") == std::string_view::npos;
}

// A mistyped path such as models/llama.ingot should be reported as a missing file, not sent to the hub.
bool looks_like_local_file(std::string_view text) {
  constexpr std::array kEndings = {".ingot", ".gguf", ".safetensors", ".json", ".bin",
                                   ".nemo",  ".pt2",  ".pth",         ".pte",  ".model"};
  return std::ranges::any_of(kEndings, [&](const char* ending) { return text.ends_with(ending); });
}

// What follows the host in an address, as a name. The hub has a revision after /tree, /blob, /resolve or
// /raw.
std::string name_in_address(std::string_view path) {
  std::vector<std::string> parts;
  for (const std::string_view part : split(path.substr(0, path.find_first_of("?#")), '/'))
    parts.emplace_back(part);
  if (!parts.empty() && parts.back().empty()) parts.pop_back();
  if (parts.size() <= 2) return join(parts, "/");
  std::string name = parts[0] + '/' + parts[1];
  constexpr std::array kViews = {"tree", "blob", "resolve", "raw"};
  if (parts.size() < 4 || std::ranges::count(kViews, parts[2]) == 0)
    return name;  // another page of the model
  if (parts[3] != "main") name += '@' + parts[3];
  for (const std::string& part : std::span(parts).subspan(4)) name += '/' + percent_decode(part);
  return name;
}

}  // namespace

std::optional<Name> Name::parse(std::string_view text) {
  const std::vector<std::string_view> views = split(text, '/');
  std::vector<std::string> parts(views.begin(), views.end());
  if (parts.size() < 2) return std::nullopt;
  std::string tag;
  if (const size_t colon = parts[1].find(':'); colon != std::string::npos) {
    tag = parts[1].substr(colon + 1, parts[1].find('@', colon) - colon - 1);
    parts[1].erase(colon, tag.size() + 1);
    if (!is_identifier(tag)) return std::nullopt;
  }
  const size_t at = parts[1].find('@');
  const std::string model = parts[1].substr(0, at);
  if (!is_identifier(parts[0]) || !is_identifier(model)) return std::nullopt;

  Name name{.repository = parts[0] + '/' + model, .tag = tag};
  auto rest = parts.begin() + 2;
  if (at != std::string::npos) {
    name.revision = percent_decode(parts[1].substr(at + 1));
    if (name.revision == "refs" && parts.size() >= 4) {  // a pull request: refs/pr/12
      name.revision = join({name.revision, parts[2], parts[3]}, "/");
      rest += 2;
    }
  }
  name.file = join({rest, parts.end()}, "/");
  if (!is_safe_path(name.revision) || (!name.file.empty() && !is_safe_path(name.file))) return std::nullopt;
  return name;
}

std::optional<std::string> parse_name(std::string_view text) {
  constexpr std::string_view kPrefix = "hf://";
  for (const std::string_view scheme : {"https://", "http://", ""}) {
    for (const std::string_view host : {"huggingface.co/", "www.huggingface.co/", "hf.co/"}) {
      if (!lower_case(text).starts_with(str("{}{}", scheme, host))) continue;
      return parse_name(str("{}{}", kPrefix, name_in_address(text.substr(scheme.size() + host.size()))));
    }
  }
  const bool has_prefix = lower_case(text.substr(0, kPrefix.size())) == kPrefix;
  if (has_prefix) text.remove_prefix(kPrefix.size());
  const auto name = Name::parse(text);
  if (!name) return std::nullopt;
  if (!has_prefix && (!name->file.empty() || text.ends_with('/') || looks_like_local_file(text))) {
    return std::nullopt;
  }
  return std::string(text);
}

bool is_safe_path(std::string_view path) {
  // On Windows a path that starts with a drive, such as C:, replaces the one that it is joined to.
  return std::ranges::none_of(path, [](unsigned char c) { return c < 0x20 || c == '\\'; }) &&
         std::ranges::none_of(split(path, '/'), [](std::string_view part) {
           return part.empty() || part == "." || part == ".." || part.substr(1).starts_with(':');
         });
}

bool is_hexadecimal(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace ingot::hub
