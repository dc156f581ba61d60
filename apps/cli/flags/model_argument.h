// From MODEL and the flags of an export to an .ingot file.
#pragma once

#include "artifact/artifact.h"
#include "cli/commands.h"
#include "locate/locate.h"

namespace ingot::cli {

// As locate_model(), but the name of an ExecuTorch program stands for the export beside it.
Path locate(const std::string& model);

// As export_options(), with what ExecuTorch's --metadata adds.
ExportOptions options_of(const ModelFlags& flags);
// The .ingot file that MODEL stands for, exported on first use in the layout that suits the device.
Path artifact_path(const ModelFlags& flags, const DeviceFlags& device = {"cpu"});

struct ModelFile {
  Path path;
  // These come from --tokenizer, if MODEL had been exported already.
  Artifact::Replacements assets;
  std::optional<Token> bos;
  std::optional<Token> eos;
};
// As artifact_path(), for a command that can use another tokenizer than the file's.
ModelFile model_file(ModelFlags flags, const DeviceFlags& device);

}  // namespace ingot::cli
