#include "api/exporter.h"

#include "api/boundary.h"
#include "backends/registry.h"
#include "locate/locate.h"

namespace ingot::api {
namespace {

ExportOptions converted(const ingot_export_options& given) {
  const auto if_given = [](int32_t size) { return size != 0 ? std::optional<int>(size) : std::nullopt; };
  return export_options({.quant = or_empty(given.quant),
                         .group_size = if_given(given.group_size),
                         .offsets = given.offsets != 0,
                         .uniform = given.uniform != 0,
                         .embedding_quant = or_empty(given.embedding_quant),
                         .embedding_group_size = if_given(given.embedding_group_size),
                         .encoder_quant = or_empty(given.encoder_quant),
                         .encoder_group_size = if_given(given.encoder_group_size),
                         .tokenizer = or_empty(given.tokenizer),
                         .params = or_empty(given.params),
                         .target = or_empty(given.target)});
}

}  // namespace

void export_file(const std::string& source, const Path& output, const ingot_export_options& options) {
  const ExportOptions checked = converted(options);  // before a download
  export_model(locate_model(source), output, checked);
}

Path file_to_load(const std::string& name, const ingot_export_options& options, const std::string& device) {
  check_device_spelling(device);
  const ExportOptions checked = converted(options);
  return artifact_for(locate_model(name), checked, !or_empty(options.target).empty(), device);
}

}  // namespace ingot::api
