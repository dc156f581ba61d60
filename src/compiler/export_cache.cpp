// Exports on first use. apps/cli/commands/cache.cpp knows them by their names: MODEL-REQUEST-CONTENTS.ingot.
#include <fstream>
#include <system_error>

#include "artifact/hash.h"
#include "artifact/header.h"
#include "base/error.h"
#include "compiler/export.h"
#include "compiler/exporter_hash.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

std::string fingerprint(std::string_view text) { return str("{:016x}", hash_of(as_bytes(text))); }

std::string describe_request(const Path& source, const ExportOptions& options) {
  std::string request = str("{} {} {}", name_of(options.layout), options.uniform, options.bos.value_or(-1));
  for (const Token token : options.stop_tokens) request += str(",{}", token);
  for (const auto& format : {options.format, options.embedding_format, options.encoder_format})
    request += " " + (format ? format->name() : "");
  std::vector<Path> paths = {source, options.tokenizer, options.params};
  paths.insert(paths.end(), options.adapters.begin(), options.adapters.end());
  for (const Path& path : paths) request += " " + (path.empty() ? "" : fs::weakly_canonical(path).string());
  return request;
}

// Hashing whole checkpoints would take longer than loading them. The ends of a file are for file systems that
// keep no true times.
std::string describe_file(const Path& path) {
  constexpr int64_t kEndBytes = 16 << 10;
  try {
    const os::File file(path, os::File::Mode::kRead);
    const os::FileStatus status = file.status();
    std::string description = str("\n{} {} {} {} {}", path.filename().string(), fs::canonical(path).string(),
                                  status.size, status.modified, status.changed);
    std::string end(std::min(status.size, kEndBytes), '\0');
    for (const int64_t offset : {int64_t{0}, status.size - std::ssize(end)}) {
      file.read_at(offset, end);
      description += " " + fingerprint(end);
    }
    return description;
  } catch (const std::system_error&) {
    return "\n" + path.string();  // the export says what is wrong with it, if it needs it
  }
}

// Ingot leaves no file cut short, but an interrupted copy of the cache folder does.
bool is_whole(const Path& path) {
  Preamble preamble;
  std::ifstream file(path, std::ios::binary);
  std::error_code absent;
  return file.read(reinterpret_cast<char*>(&preamble), sizeof(preamble)) &&
         preamble.file_size == fs::file_size(path, absent);
}

// Exports of the same request from older files or by an older Ingot will never be asked for again.
void remove_outdated(const Path& current, const std::string& prefix) {
  for (const Path& other : fs::directory_iterator(current.parent_path())) {
    const bool is_outdated = other != current && other.native().size() == current.native().size() &&
                             other.extension() == ".ingot" && other.filename().string().starts_with(prefix);
    if (std::error_code ignored; is_outdated) fs::remove(other, ignored);
  }
}

}  // namespace

Path cached_export(const Path& source, const ExportOptions& options) {
  std::string contents = str("{} {}", exporter_hash(), kFormatVersion);
  for (const Path& file : source_files(source, options)) contents += describe_file(file);
  const Path folder = cache_folder() / "models";
  const std::string prefix =
      str("{:.60}-{}-", model_name(source), fingerprint(describe_request(source, options)));
  Path path = folder / (prefix + fingerprint(contents) + ".ingot");
  if (is_whole(path)) return path;

  if (std::error_code error; !fs::create_directories(folder, error) && error) {
    refuse("{}: cannot be created: {}. Set INGOT_CACHE to a writable folder", folder.string(),
           error.message());
  }
  export_model(source, path, options);
  remove_outdated(path, prefix);
  return path;
}

}  // namespace ingot
