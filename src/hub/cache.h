#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "hub/listing.h"

namespace ingot::hub {

// One repository's folder in the cache of huggingface_hub:
//
//   blobs/DIGEST            contents; DIGEST.incomplete while they arrive
//   snapshots/COMMIT/PATH   links to the blobs
//   refs/REVISION           the commit of a branch or tag
//   listings/COMMIT.json    our addition: the commit's files, to tell offline whether a snapshot lacks any
class Cache {
 public:
  explicit Cache(const std::string& repository);

  // Of all repositories.
  static Path root();
  // Those that have a folder there, as owner/name.
  static std::vector<std::string> repositories();

  const Path& folder() const { return folder_; }
  Path snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }
  Path blob(const RemoteFile& file) const { return folder_ / "blobs" / file.digest; }
  Path partial_blob(const RemoteFile& file) const { return blob(file) += ".incomplete"; }
  Path lock_file(const std::string& key) const { return locks_ / (key + ".lock"); }

  std::optional<std::string> find_commit(const std::string& revision) const;
  std::optional<Listing> find_listing(const std::string& commit) const;
  // The files that the snapshot has, without digests.
  Listing list_snapshot(const std::string& commit) const;

  uint64_t bytes() const;
  // Waits for a download of Ingot's that is under way.
  void remove() const;

  // Links the snapshot to the file's blob.
  void link(const std::string& commit, const RemoteFile& file) const;
  // Both do nothing in a read-only cache, whose files can still be used.
  void save_commit(const std::string& revision, const std::string& commit) const;
  void save_listing(const std::string& commit, const Listing& listing) const;

 private:
  void save(const Path& path, std::string_view text) const;

  Path folder_;
  Path locks_;
};

// An exclusive lock, of the kind huggingface_hub takes. It ends with the process, however that ends.
class FileLock {
 public:
  // Posts `waiting_notice`, if it is not empty, when another process holds the lock.
  explicit FileLock(const Path& path, const std::string& waiting_notice = "");

 private:
  os::File file_;
};

// Where `hf auth login` left the token, if it did.
std::optional<Path> saved_token_file();
// As huggingface_hub reads a variable that is a switch.
bool is_switched_on(const char* variable);

// Whether `path` leads to a file of that size.
bool has_size(const Path& path, uint64_t size);

void create_parent_folder(const Path& path);

}  // namespace ingot::hub
