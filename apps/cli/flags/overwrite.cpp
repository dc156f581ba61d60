#include "cli/flags/overwrite.h"

#include "base/error.h"
#include "cli/flags/model_argument.h"

namespace ingot::cli {

void refuse_to_overwrite(std::string_view flag, const std::string& output, const ModelFlags& model,
                         const std::vector<std::string>& inputs) {
  std::error_code absent;
  if (!std::filesystem::exists(output, absent)) return;
  const Path source = locate(model.model);
  std::vector<Path> files = is_artifact(source) ? std::vector<Path>{source, model.tokenizer}
                                                : source_files(source, export_options(model));
  for (const std::string& input : inputs) files.emplace_back(input == "-" ? "/dev/stdin" : input);
  for (const Path& file : files) {
    if (std::filesystem::equivalent(file, output, absent))
      refuse("{}: is an input, and would be overwritten. Give {} another file", output, flag);
  }
}

}  // namespace ingot::cli
