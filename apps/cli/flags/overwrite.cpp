#include "cli/flags/overwrite.h"

#include "base/error.h"
#include "os/file.h"

namespace ingot::cli {

void refuse_to_overwrite(std::string_view flag, const std::string& output, const ModelFlags& model,
                         const std::vector<std::string>& inputs) {
  std::error_code absent;
  if (!std::filesystem::exists(output, absent)) return;
  std::vector<Path> files = files_of(model.model, model);
  for (const std::string& input : inputs)
    files.emplace_back(input == "-" ? os::standard_input_path() : Path(input));
  for (const Path& file : files) {
    if (std::filesystem::equivalent(file, output, absent))
      refuse("{}: is an input, and would be overwritten. Give {} another file", output, flag);
  }
}

}  // namespace ingot::cli
