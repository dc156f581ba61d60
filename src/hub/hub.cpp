#include "hub/hub.h"

#include "base/notice.h"
#include "base/shards.h"
#include "base/strings.h"
#include "hub/download.h"
#include "hub/selection.h"

namespace ingot::hub {
namespace {

Snapshot make_snapshot(const Name& name, const Cache& cache, const std::string& commit,
                       const Selection& selection) {
  const Path weights = cache.snapshot(commit) / selection.weights;
  const bool opens_as_file =
      selection.is_self_contained() || (name.file == selection.weights && !selection.is_sharded());
  return {.folder = weights.parent_path(),
          .commit = commit,
          .checkpoint = opens_as_file ? weights : weights.parent_path()};
}

// The selected files that the snapshot lacks. Shards are known, and counted, only once it has their index.
std::vector<RemoteFile> missing_files(const Path& snapshot, const Listing& listing,
                                      const Selection& selection) {
  const auto is_present = [&](const RemoteFile& file) { return has_size(snapshot / file.path, file.size); };
  std::vector<std::string> paths = selection.settings;
  // The first part of a GGUF file says what the model is.
  paths.insert(selection.is_self_contained() ? paths.begin() : paths.end(), selection.weights);
  if (selection.is_sharded() && is_present(listing.at(selection.weights))) {
    auto shards = select_shards(selection.weights, Json::read(snapshot / selection.weights));
    if (std::ranges::none_of(shards, [&](const std::string& each) { return listing.contains(each); })) {
      const Path index = selection.weights;
      std::vector<std::string> own;
      for (const auto& [path, file] : listing)
        if (Path(path).parent_path() == index.parent_path() && is_named_as_shard(path, index))
          own.push_back(path);
      if (!own.empty()) shards = own;
    }
    paths.insert(paths.end(), shards.begin(), shards.end());
  }
  std::vector<RemoteFile> missing;
  std::vector<std::string> absent;
  for (const std::string& path : paths) {
    if (!listing.contains(path)) {
      absent.push_back(path);
    } else if (!is_present(listing.at(path))) {
      missing.push_back(listing.at(path));
    }
  }
  if (absent.empty()) return missing;
  refuse("{} names the shard{} {}, which the repository does not have. Try another revision",
         (snapshot / selection.weights).string(), absent.size() > 1 ? "s" : "", join(absent, ", "));
}

// The snapshot, if it has all that we would select from `listing`.
std::optional<Snapshot> find_snapshot(const Name& name, const Cache& cache, const std::string& commit,
                                      const Listing& listing) {
  try {
    const Selection selection = select_files(name, listing);
    if (!missing_files(cache.snapshot(commit), listing, selection).empty()) return std::nullopt;
    return make_snapshot(name, cache, commit, selection);
  } catch (const InputError&) {
    return std::nullopt;  // the hub's present state decides whether the name is wrong
  }
}

// What the cache holds of a name.
struct Cached {
  std::optional<Snapshot> snapshot;
  // False for a snapshot that another program made. It has weights, but only the hub can tell whether that
  // program left out something, such as the chat template.
  bool is_complete = false;
};

Cached look_up(const Name& name, const Cache& cache) {
  const auto commit = cache.find_commit(name.revision);
  if (!commit) return {};
  const auto listing = cache.find_listing(*commit);
  auto snapshot = find_snapshot(name, cache, *commit, listing ? *listing : cache.list_snapshot(*commit));
  return {.snapshot = snapshot, .is_complete = snapshot && listing};
}

Snapshot download_snapshot(const Name& name, const Cache& cache, Api& api, const std::string& commit,
                           const Check& check) {
  const Listing listing = api.list_files(commit);
  const Selection selection = select_files(name, listing);
  // Saved first, so that a download that is cut short cannot pass for another program's snapshot.
  cache.save_listing(commit, listing);
  const auto missing = [&] { return missing_files(cache.snapshot(commit), listing, selection); };
  if (!missing().empty()) {
    const FileLock lock(cache.lock_file("ingot"), str("Waiting for another download of {}", name.repository));
    for (const std::string& path : check ? selection.descriptions() : std::vector<std::string>()) {
      download(api, cache, commit, listing.at(path), nullptr);
      check(cache.snapshot(commit) / path);
    }
    if (selection.is_sharded()) download(api, cache, commit, listing.at(selection.weights), nullptr);
    const std::vector<RemoteFile> files = missing();
    uint64_t total = 0;
    for (const RemoteFile& file : files) total += bytes_to_download(cache, file);
    std::optional<Progress> progress;
    if (total > 0) progress.emplace(str("Downloading {}", name.repository), total);
    for (const RemoteFile& file : files) {
      const Check look = [&](const Path& start) {
        try {
          check(start);
        } catch (const InputError& error) {
          // Under the name that the user knows.
          const std::string_view message = error.what();
          refuse("{}/{}{}", name.repository, file.path,
                 message.substr(message.starts_with(start.string()) ? start.string().size() : 0));
        }
      };
      download(api, cache, commit, file, progress ? &*progress : nullptr,
               check && file.path.ends_with(".gguf") ? look : Check());
    }
  }
  cache.save_commit(name.revision, commit);
  return make_snapshot(name, cache, commit, selection);
}

}  // namespace

std::optional<Snapshot> find_cached(const std::string& name) {
  const auto parsed = Name::parse(name);
  return parsed ? look_up(*parsed, Cache(parsed->repository)).snapshot : std::nullopt;
}

Snapshot fetch(const std::string& name, const Check& check) {
  const auto parsed = Name::parse(name);
  if (!parsed)
    refuse("\"{}\" is not a hub name. Write owner/name or hf://owner/name[@revision][/file]", name);
  const Cache cache(parsed->repository);
  const Cached cached = look_up(*parsed, cache);

  const char* offline = environment("HF_HUB_OFFLINE") ? "HF_HUB_OFFLINE" : "TRANSFORMERS_OFFLINE";
  if (is_switched_on(offline)) {
    if (cached.snapshot) return *cached.snapshot;
    refuse("{} is missing or incomplete in {}, and {} is set. Unset it to download the model", name,
           cache.folder().parent_path().string(), offline);
  }
  const bool refresh = is_switched_on("INGOT_HUB_REFRESH");
  if (cached.is_complete && !refresh) return *cached.snapshot;

  Api api(*parsed);
  if (!cached.snapshot || refresh)
    return download_snapshot(*parsed, cache, api, api.resolve_revision(kAttempts), check);

  // Another program's snapshot is completed at its own commit, so that its weights are not fetched again.
  try {
    api.resolve_revision(1);
  } catch (const std::runtime_error& error) {
    notice("Using the cached files of {} unchecked: {}", name, error.what());
    return *cached.snapshot;
  }
  return download_snapshot(*parsed, cache, api, cached.snapshot->commit, check);
}

}  // namespace ingot::hub
