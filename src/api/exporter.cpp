#include "api/exporter.h"

#include "api/boundary.h"
#include "locate/locate.h"

namespace ingot::api {
namespace {

ExportOptions converted(const ingot_export_options& given) {
  const bool offsets = given.offsets != 0;
  const std::string quant = or_empty(given.quant), embedding = or_empty(given.embedding_quant),
                    encoder = or_empty(given.encoder_quant);
  if (offsets && quant != "int4" && embedding != "int4" && encoder != "int4")
    refuse("offsets apply to int4. Set quant to that");
  return {.format = named_format(
              "--", quant, given.group_size != 0 ? std::optional(given.group_size) : std::nullopt, offsets),
          .embedding_format = named_format("--embedding-", embedding, {}, offsets),
          .encoder_format = named_format("--encoder-", encoder, {}, offsets),
          .layout = layout_for(or_empty(given.target)),
          .tokenizer = or_empty(given.tokenizer)};
}

}  // namespace

void export_file(const std::string& source, const Path& output, const ingot_export_options& options) {
  const ExportOptions checked = converted(options);  // before a download
  export_model(locate_model(source), output, checked);
}

Path file_to_load(const std::string& name, const ingot_export_options& options, const std::string& device) {
  const ExportOptions checked = converted(options);
  return artifact_for(locate_model(name), checked, !or_empty(options.target).empty(), device);
}

}  // namespace ingot::api
