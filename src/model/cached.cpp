#include "model/cached.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "artifact/artifact.h"
#include "artifact/text_task.h"
#include "base/partial_file.h"
#include "base/strings.h"
#include "compiler/export.h"
#include "hub/cache.h"
#include "hub/hub.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

constexpr size_t kHashDigits = 16;
constexpr size_t kLongestExportName = 60;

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

// Each by a name that leads to it. A repository may hold several GGUF files.
std::vector<CachedModel> checkpoints_of(const std::string& repository) {
  std::vector<std::string> names = {repository};
  const hub::Cache cache(repository);
  if (const std::optional<std::string> commit = cache.find_commit("main")) {
    for (const auto& [path, file] : cache.list_snapshot(*commit)) {
      if (path.ends_with(".gguf")) names.push_back(str("{}/{}", repository, path));
    }
  }
  std::vector<CachedModel> found;
  for (const std::string& name : names) {
    const std::optional<hub::Snapshot> snapshot = hub::find_cached(name);
    if (snapshot && std::ranges::count(found, snapshot->checkpoint, &CachedModel::source) == 0)
      found.push_back({name, snapshot->checkpoint});
  }
  return found;
}

std::string export_name(const Path& source) { return model_name(source).substr(0, kLongestExportName); }

bool may_run(const Path& checkpoint) {
  const Path description = fs::is_directory(checkpoint) ? checkpoint / "config.json" : checkpoint;
  try {
    if (fs::exists(description)) check_description(description);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

// False if this version cannot read the file.
bool learn_from_export(const Path& file, CachedModel& model) {
  try {
    const Artifact artifact(file);
    model.kind = task_kind(artifact);
    model.has_chat_template =
        artifact.asset(text_task::kTemplateAsset) || model.kind == TaskKind::kTranscribePrompted;
    return true;
  } catch (const std::runtime_error&) {
    return false;
  }
}

}  // namespace

std::vector<CacheEntry> cached_files() {
  const Path models = cache_folder() / "models", gpu = cache_folder() / "gpu";
  std::vector<CacheEntry> entries;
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
  std::ranges::sort(entries, {}, [](const CacheEntry& entry) { return std::tie(entry.kind, entry.path); });
  return entries;
}

std::vector<CacheEntry> cached_downloads() {
  std::vector<CacheEntry> entries;
  for (const std::string& repository : hub::Cache::repositories()) {
    const hub::Cache cache(repository);
    entries.push_back({"download", repository, cache.folder(), cache.bytes()});
  }
  return entries;
}

Path downloads_folder() { return hub::Cache::root(); }

std::vector<std::string> export_names(const CacheEntry& download) {
  std::vector<std::string> names;
  for (const CachedModel& model : checkpoints_of(download.name)) names.push_back(export_name(model.source));
  return names;
}

void remove_cached(const CacheEntry& entry) {
  if (entry.kind == "download") return hub::Cache(entry.name).remove();
  if (std::error_code error; !fs::remove(entry.path, error) && error)
    fail("{}: cannot be removed: {}. Stop whatever uses it, and check its folder's permissions",
         entry.path.string(), error.message());
}

std::vector<CachedModel> cached_models() {
  std::vector<CacheEntry> exports = cached_files();
  std::erase_if(exports, [](const CacheEntry& entry) { return entry.kind != "model"; });
  std::vector<CachedModel> models;
  std::set<std::string> of_downloads;
  for (const std::string& repository : hub::Cache::repositories()) {
    for (CachedModel& model : checkpoints_of(repository)) {
      const std::string& name = *of_downloads.insert(export_name(model.source)).first;
      for (const CacheEntry& entry : exports) {
        if (entry.name == name && !model.kind) learn_from_export(entry.path, model);
      }
      if (may_run(model.source)) models.push_back(std::move(model));
    }
  }
  for (const CacheEntry& entry : exports) {
    // Exports of one checkpoint with different flags differ in the first hash of their names.
    const bool has_twin = std::ranges::count(exports, entry.name, &CacheEntry::name) > 1;
    CachedModel model{
        entry.path.stem().string().substr(0, entry.name.size() + (has_twin ? 1 + kHashDigits : 0)),
        entry.path, true};
    if (!of_downloads.contains(entry.name) && learn_from_export(entry.path, model))
      models.push_back(std::move(model));
  }
  std::erase_if(models, [](const CachedModel& model) { return model.kind == TaskKind::kCall; });
  return models;
}

std::optional<Path> cached_source(const std::string& name) {
  const std::optional<std::string> parsed = hub::parse_name(name);
  const std::optional<hub::Snapshot> snapshot = parsed ? hub::find_cached(*parsed) : std::nullopt;
  return snapshot ? std::optional(snapshot->checkpoint) : std::nullopt;
}

}  // namespace ingot
