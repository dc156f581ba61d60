// From a model as a user names it, by a path or by its name on the hub, to an .ingot file.
#pragma once

#include "artifact/artifact.h"
#include "artifact/file_kind.h"
#include "compiler/export.h"
#include "model/export_flags.h"
#include "text/tokenizer.h"

namespace ingot {

// What a build of the runtime alone throws where it would have to download or export.
class MissingExporter : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct ModelFile {
  std::shared_ptr<const Artifact> artifact;
  // These come from ExportFlags::tokenizer, if the model had been exported already.
  std::optional<Token> bos;
  std::optional<Token> eos;
};

// A checkpoint is downloaded and exported on first use. Unless the flags name a target, the export has the
// layout that suits `device`.
ModelFile find_model(const std::string& name, const ExportFlags& flags, const std::string& device = "cpu");

// Given `text_to_check`, which is empty for the built-in one, it then measures the result.
std::optional<CheckResult> export_file(const std::string& name, const Path& output, const ExportFlags& flags,
                                       const std::optional<std::string>& text_to_check = {});

// The files that find_model() reads.
std::vector<Path> files_of(const std::string& name, const ExportFlags& flags);
// The name of one file in a model's folder or repository.
std::string file_within(const std::string& name, const std::string& file);

// Also of a tokenizer's own file, or of a model that Ingot cannot run.
Tokenizer find_tokenizer(const std::string& name);
bool holds_tokenizer(const Path& folder);

}  // namespace ingot
