// The cache folder may be one that holds other files too, so Ingot's own are known by their place and name.
#include <algorithm>
#include <tuple>

#include "base/json.h"
#include "base/partial_file.h"
#include "base/strings.h"
#include "cli/commands.h"
#include "cli/flags/suggestion.h"
#include "cli/render/output.h"

namespace ingot::cli {
namespace {

namespace fs = std::filesystem;

constexpr size_t kHashDigits = 16;

struct Entry {
  std::string kind;
  std::string name;  // of the model, or else of the file
  Path path;
  uint64_t bytes = 0;
};

bool is_hash(std::string_view text) {
  return text.size() == kHashDigits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

// The model that a file named MODEL-HASH-HASH.ingot was exported from.
std::optional<std::string> exported_model(const Path& file) {
  const std::string stem = file.stem().string();
  const std::vector<std::string_view> parts = split(stem, '-');
  if (file.extension() != ".ingot" || parts.size() < 3 || !std::all_of(parts.end() - 2, parts.end(), is_hash))
    return std::nullopt;
  return stem.substr(0, stem.size() - 2 * (1 + kHashDigits));
}

bool is_about_a_gpu(const Path& file) {
  return is_hash(file.stem().string()) &&
         (file.extension() == ".verdicts" || file.extension() == ".pipelines");
}

// Without links, which Ingot does not make.
std::vector<Path> files_in(const Path& folder) {
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  if (error && error != std::errc::no_such_file_or_directory)
    refuse("{}: cannot be read: {}. Check INGOT_CACHE", folder.string(), error.message());
  std::vector<Path> files;
  for (const fs::directory_entry& entry : entries) {
    if (fs::is_regular_file(entry.symlink_status(error))) files.push_back(entry.path());
  }
  return files;
}

std::vector<Entry> find_entries() {
  const Path models = cache_folder() / "models", gpu = cache_folder() / "gpu";
  std::vector<Entry> entries;
  const auto add = [&](const char* kind, const std::string& name, const Path& path) {
    std::error_code gone;
    const uint64_t bytes = fs::file_size(path, gone);
    if (!gone) entries.push_back({kind, name, path, bytes});
  };
  for (const Path& file : files_in(models)) {
    if (const auto model = exported_model(file)) add("model", *model, file);
  }
  for (const Path& file : files_in(gpu)) {
    if (is_about_a_gpu(file)) add("gpu", file.filename().string(), file);
  }
  for (const Path& folder : {models, gpu}) {
    for (const Path& file : abandoned_partial_files(folder)) add("partial", file.filename().string(), file);
  }
  std::ranges::sort(entries, {}, [](const Entry& entry) { return std::tie(entry.kind, entry.path); });
  return entries;
}

void keep_only(const std::vector<std::string>& names, std::vector<Entry>& entries) {
  std::vector<std::string> known(entries.size());
  std::ranges::transform(entries, known.begin(), &Entry::name);
  for (const std::string& name : names) {
    if (std::ranges::count(known, name) > 0) continue;
    const std::optional<std::string> meant = closest_word(Path(name).filename().string(), known);
    refuse("the cache holds nothing named '{}'. {}", name,
           meant ? str("Did you mean '{}'?", *meant) : "See `ingot cache list`");
  }
  std::erase_if(entries, [&](const Entry& entry) { return std::ranges::count(names, entry.name) == 0; });
}

void report(const std::vector<Entry>& entries, bool json, std::string_view relation) {
  Json::Array files;
  uint64_t total = 0;
  for (const Entry& entry : entries) {
    total += entry.bytes;
    files.emplace_back(Json::Object{
        {"kind", entry.kind}, {"name", entry.name}, {"file", entry.path.string()}, {"bytes", entry.bytes}});
    if (!json) print_line("{:<7} {:>9}  {}", entry.kind, human_bytes(entry.bytes), entry.name);
  }
  const std::string folder = cache_folder().string();
  if (json) {
    print_line("{}", Json(Json::Object{{"folder", folder}, {"bytes", total}, {"files", files}}).dump());
  } else {
    print_line("{} {} {}", human_bytes(total), relation, folder);
  }
}

}  // namespace

void execute(const CacheListCommand& command) { report(find_entries(), command.json, "in"); }

void execute(const CacheClearCommand& command) {
  std::vector<Entry> entries = find_entries();
  if (!command.names.empty()) keep_only(command.names, entries);
  for (const Entry& entry : entries) {
    if (std::error_code error; !fs::remove(entry.path, error) && error)
      fail("{}: cannot be removed: {}. Check its folder's permissions", entry.path.string(), error.message());
  }
  report(entries, command.json, "removed from");
}

}  // namespace ingot::cli
