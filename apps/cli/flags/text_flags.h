#pragma once

#include "base/error.h"
#include "base/file.h"
#include "cli/commands.h"
#include "os/file.h"

namespace ingot::cli {

// Refuses unless exactly one of the flags was given.
inline std::string read_text(const TextFlags& flags) {
  if (flags.prompt.has_value() == flags.prompt_file.has_value())
    refuse("give either --prompt or --prompt-file");
  if (flags.prompt) return *flags.prompt;
  return read_text_file(*flags.prompt_file == "-" ? os::standard_input_path() : Path(*flags.prompt_file));
}

inline std::vector<ChatImage> read_images(const std::vector<std::string>& files, std::string_view detail) {
  std::vector<ChatImage> images;
  images.reserve(files.size());
  for (const std::string& file : files)
    images.push_back(read_image_file(file == "-" ? os::standard_input_path() : Path(file), detail == "low"));
  return images;
}

}  // namespace ingot::cli
