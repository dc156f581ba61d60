#include "hub/name.h"

#include <algorithm>
#include <array>
#include <cctype>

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

}  // namespace

std::optional<Name> Name::parse(std::string_view text) {
  const std::vector<std::string_view> views = split(text, '/');
  const std::vector<std::string> parts(views.begin(), views.end());
  if (parts.size() < 2) return std::nullopt;
  const size_t at = parts[1].find('@');
  const std::string model = parts[1].substr(0, at);
  if (!is_identifier(parts[0]) || !is_identifier(model)) return std::nullopt;

  Name name{.repository = parts[0] + '/' + model};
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
  return std::ranges::none_of(path, [](unsigned char c) { return c < 0x20 || c == '\\'; }) &&
         std::ranges::none_of(split(path, '/'), [](std::string_view part) {
           return part.empty() || part == "." || part == "..";
         });
}

bool is_hexadecimal(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace ingot::hub
