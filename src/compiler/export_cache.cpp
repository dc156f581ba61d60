// Exports on first use. apps/cli/commands/cache.cpp knows them by their names: MODEL-REQUEST-CONTENTS.ingot.
#include <fstream>
#include <system_error>

#include "artifact/artifact.h"
#include "artifact/hash.h"
#include "base/notice.h"
#include "base/strings.h"
#include "compiler/export.h"
#include "compiler/exporter_hash.h"
#include "runtime/split/tensor_split.h"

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

std::string describe_file(const Path& path) {
  std::error_code absent;  // the export says what is wrong with it, if it needs it
  return str("\n{} {} {}", path.filename().string(), fs::canonical(path, absent).string(),
             fingerprint_of(path));
}

// A checkpoint's own format is the default, and is larger and slower than most people need.
void tell_of_weights(const Path& path, const std::string& name, const ExportOptions& options) {
  const Artifact artifact(path);
  std::map<std::string, int64_t> bytes_by_format;
  for (const Weight& weight : artifact.module().weights) {
    if (weight.packing) bytes_by_format[weight.packing->format.name()] += weight.bytes();
  }
  if (bytes_by_format.empty()) return;
  const std::string& format =
      std::ranges::max_element(bytes_by_format, {}, [](const auto& each) { return each.second; })->first;
  const bool could_shrink = !options.format && (format == "bf16" || format == "f16" || format == "f32");
  notice("Exporting {} is done. It has {} of weights in {}{}.{}", name,
         human_bytes(bytes_of_weights(artifact.module())), format,
         artifact.lenders().empty() ? "" : ", which stay where they are",
         could_shrink ? " With --quant int4 it is smaller and faster, but less exact." : "");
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
  // Rows are for a device that maps a whole matrix.
  ExportOptions own = options;
  own.borrows = options.layout != Layout::kRows;
  export_model(source, path, own);
  remove_outdated(path, prefix);
  tell_of_weights(path, model_name(source), options);
  return path;
}

}  // namespace ingot
