#include "hub/gguf_choice.h"

#include "base/error.h"
#include "base/shards.h"
#include "base/strings.h"

namespace ingot::hub {
namespace {

// Without a tag: the usual download, then others that lose little for their size.
constexpr std::array kUsualTags = {"q4_k_m", "q4_k_s", "q4_k",   "mxfp4", "q4_0",
                                   "iq4_xs", "iq4_nl", "q5_k_m", "q6_k",  "q8_0"};

// In lower case, and without its ending or the numbers of a part.
std::string gguf_stem(const std::string& path) {
  const std::vector<std::string> parts = numbered_parts(path);
  return lower_case(
      path.substr(0, path.size() - (parts.size() > 1 || path.ends_with("-of-00001.gguf") ? 20 : 5)));
}

// Those that end with the tag, or else those that have it within.
std::vector<std::string> with_tag(const std::vector<std::string>& files, const std::string& tag) {
  for (const bool at_end : {true, false}) {
    std::vector<std::string> found;
    for (const std::string& file : files) {
      const std::string stem = '/' + gguf_stem(file) + '.';
      const size_t at = stem.rfind(tag), end = at + tag.size();
      if (at != std::string::npos && std::string_view("-._/").find(stem[at - 1]) != kNowhere &&
          (at_end ? end + 1 == stem.size() : stem[end] == '-' || stem[end] == '.'))
        found.push_back(file);
    }
    // Beside NAME-Q4_K_M there may be a variant, such as NAME-UD-Q4_K_M.
    std::erase_if(found, [&, all = found](const std::string& file) {
      return at_end && std::ranges::any_of(all, [&](const std::string& other) {
               const std::string plain = gguf_stem(other), own = gguf_stem(file);
               if (plain == own) return other.size() < file.size();  // whole, and in parts too
               return plain.size() < own.size() && plain.size() > tag.size() &&
                      own.starts_with(plain.substr(0, plain.size() - tag.size()));
             });
    });
    if (!found.empty()) return found;
  }
  return {};
}

}  // namespace

std::string choose_gguf(const Name& name, const std::string& folder, const Listing& listing) {
  std::vector<std::string> files, nearby;
  for (const auto& [path, file] : listing) {
    // An mmproj file is the image encoder that goes with a model, and an imatrix served to quantize it.
    const std::string own = lower_case(path.substr(path.rfind('/') + 1));
    if (!path.starts_with(folder) || !path.ends_with(".gguf") || numbered_parts(path)[0] != path ||
        own.find("mmproj") != kNowhere || own.starts_with("imatrix") || own.ends_with("imatrix.gguf"))
      continue;
    files.push_back(path);
    if (path.find('/', folder.size()) == kNowhere) nearby.push_back(path);
  }
  if (!name.tag.empty() && name.tag != "latest") {
    nearby = with_tag(files, lower_case(name.tag));
    if (nearby.empty()) {
      refuse("{} has no GGUF file for the tag {}. {}", name.repository, name.tag,
             files.empty() ? "Leave the tag out" : "Choose from " + join(files, ", "));
    }
  } else if (nearby.size() != 1 || files.size() > 1) {
    for (const char* tag : kUsualTags) {
      const std::vector<std::string> found = with_tag(files, tag);
      if (found.empty()) continue;
      nearby = found;
      break;
    }
  }
  return nearby.empty() ? "" : only_one(name, nearby);
}

std::string only_one(const Name& name, const std::vector<std::string>& files) {
  if (files.size() == 1) return files[0];
  refuse("{} has several weight files: {}. Name one, as in hf://{}/{}", name.repository, join(files, ", "),
         name.repository, files[0]);
}

}  // namespace ingot::hub
