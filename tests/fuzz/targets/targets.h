// What the fuzzer tries. A target hands one input to Ingot as a user would. It may refuse the input, but
// anything else that escapes it is a finding.
#pragma once

#include <span>
#include <string_view>

#include "base/file.h"

namespace ingot::fuzz {

void try_ingot(std::string_view file);
// A ZIP of a checkpoint's folder.
void try_folder(std::string_view zip);
void try_gguf(std::string_view file);
void try_nemo(std::string_view file);
void try_pt2(std::string_view file);
// A tokenizer file of any kind, or the tables that an .ingot file holds.
void try_tokenizer(std::string_view file);
void try_jinja(std::string_view source);
void try_schema(std::string_view schema);
// JSON with a `path`, `headers`, and a `body`, a `form` or a WebSocket's `messages`.
void try_request(std::string_view request);
void try_wav(std::string_view file);
void try_image(std::string_view file);

struct Target {
  std::string_view name;
  void (*run)(std::string_view input);

  // Returns normally if the input works or is refused.
  void attempt(std::string_view input) const;
};

// Refuses an unknown name.
const Target& find_target(std::string_view name);

// A file in a folder that lasts as long as the process.
Path scratch_path(std::string_view name);
Path write_scratch(std::string_view name, std::string_view contents);

}  // namespace ingot::fuzz
