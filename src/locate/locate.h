// From a model as a user names it to an .ingot file, for the command line and the C API alike.
#pragma once

#include "compiler/export.h"
#include "locate/export_flags.h"

namespace ingot {

// The local path that `model` stands for, downloaded if it is a hub name.
Path locate_model(const std::string& model);
// The same, even if Ingot cannot run that architecture.
Path locate_files(const std::string& model);
bool is_artifact(const Path& path);

// Refuses flags that name no format, or that cannot go together. Downloads an adapter that they name.
ExportOptions export_options(const ExportFlags& flags);

// `source` if it is an .ingot file, and otherwise its export, which is made on first use. Unless the user has
// named a target, that has the layout which suits `device`.
Path artifact_for(const Path& source, ExportOptions options, bool has_target, const std::string& device);

}  // namespace ingot
