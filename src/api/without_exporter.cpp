// Takes the place of exporter.cpp when INGOT_RUNTIME_ONLY is on.
#include "api/boundary.h"
#include "api/exporter.h"
#include "artifact/file_kind.h"

namespace ingot::api {
namespace {

[[noreturn]] void lack_exporter(const std::string& name) {
  throw StatusError(
      INGOT_UNSUPPORTED,
      str("{}: this build of Ingot only runs .ingot files, and can neither download nor export. "
          "Make the file with `ingot export`, or build without INGOT_RUNTIME_ONLY",
          name));
}

}  // namespace

void export_file(const std::string& source, const Path& /*output*/, const ingot_export_options& /*options*/) {
  lack_exporter(source);
}

Path file_to_load(const std::string& name, const ingot_export_options& options,
                  const std::string& /*device*/) {
  for (const char* wish : {options.quant, options.embedding_quant, options.encoder_quant, options.tokenizer,
                           options.params, options.target}) {
    if (!or_empty(wish).empty()) lack_exporter(name);
  }
  const Path path = name;
  std::error_code ignored;
  if (path.extension() == ".ingot" || (std::filesystem::is_regular_file(path, ignored) &&
                                       kind_of(MappedFile(path).bytes()) == FileKind::kIngot))
    return name;
  lack_exporter(name);
}

}  // namespace ingot::api
