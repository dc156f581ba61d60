#include "targets/targets.h"

#include <fstream>

#include "base/error.h"
#include "base/notice.h"
#include "os/process.h"

namespace ingot::fuzz {
namespace {

constexpr Target kTargets[] = {
    {"ingot", try_ingot},         {"safetensors", try_folder},
    {"pickle", try_folder},       {"quantized", try_folder},
    {"encoder", try_folder},      {"gguf", try_gguf},
    {"nemo", try_nemo},           {"pt2", try_pt2},
    {"tokenizer", try_tokenizer}, {"jinja", try_jinja},
    {"schema", try_schema},       {"request", try_request},
    {"realtime", try_request},    {"wav", try_wav},
    {"image", try_image},
};

struct ScratchFolder {
  Path path = std::filesystem::temp_directory_path() / str("ingot-fuzz-{}", os::process_id());

  ScratchFolder() { std::filesystem::create_directories(path); }
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
};

}  // namespace

void Target::attempt(std::string_view input) const {
  set_notice_handler([](std::string_view /*text*/) {});
  try {
    run(input);
  } catch (const InputError&) {
    return;
  }
}

const Target& find_target(std::string_view name) {
  std::string names;
  for (const Target& target : kTargets) {
    if (target.name == name) return target;
    names += str(" {}", target.name);
  }
  refuse("there is no target '{}'. Choose from:{}", name, names);
}

Path scratch_path(std::string_view name) {
  static const ScratchFolder kFolder;
  return kFolder.path / name;
}

// Not write_file(), which waits for the disk.
Path write_scratch(std::string_view name, std::string_view contents) {
  Path path = scratch_path(name);
  std::ofstream(path, std::ios::binary) << contents;
  return path;
}

}  // namespace ingot::fuzz
