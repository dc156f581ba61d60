// All that the C API needs of the exporter and the hub, which a build of the runtime alone lacks.
#pragma once

#include "base/file.h"
#include "ingot/ingot.h"

namespace ingot::api {

void export_file(const std::string& source, const Path& output, const ingot_export_options& options);
// The .ingot file that `name` stands for.
Path file_to_load(const std::string& name, const ingot_export_options& options, const std::string& device);

}  // namespace ingot::api
