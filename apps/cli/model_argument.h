// What the commands make of the flags that they share.
#pragma once

#include "cli/commands.h"
#include "locate/locate.h"
#include "tasks/language_model.h"

namespace ingot::cli {

// As locate_model(), but the name of an ExecuTorch program stands for the export beside it.
Path locate(const std::string& model);

ExportOptions export_options(const ModelFlags& flags);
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

std::unique_ptr<Backend> open_device(const DeviceFlags& flags, int64_t bytes_needed = 0);
// Says which device it took.
LanguageSession open_session(const LanguageModel& model, const DeviceFlags& flags, Capacity capacity);

// Refuses unless exactly one of the flags was given.
std::string read_text(const TextFlags& flags);

}  // namespace ingot::cli
