// Reads a checkpoint and builds its model. Of the weights it reads only the rows at either end, where a wrong
// bound shows.
#include <regex>

#include "compiler/models/models.h"
#include "compiler/readers/checkpoint.h"
#include "compiler/readers/pickle/archives.h"
#include "ir/verifier.h"
#include "targets/targets.h"

namespace ingot::fuzz {
namespace {

void build(const Path& path) {
  const Checkpoint checkpoint = open_checkpoint(path);
  nn::Builder builder(checkpoint);
  build_model(builder);
  const Draft draft = builder.finish();
  verify(draft.module);
  for (const Source& source : draft.sources) {
    std::vector<float> row(source->columns());
    source->read_floats(0, row);
    source->read_floats(source->rows() - 1, row);
  }
  if (const auto& tokenizer = checkpoint.text.tokenizer)
    tokenizer->decode(tokenizer->encode("The café's 日本 unknown", {.add_special = true}));
}

}  // namespace

void try_folder(std::string_view zip) {
  const Path folder = scratch_path("checkpoint");
  std::filesystem::remove_all(folder);
  std::filesystem::create_directory(folder);
  for (const auto& [name, contents] : zip_members(as_bytes(zip), "the folder")) {
    static const std::regex kPlainName(R"((\w{1,40}/)?\w[\w-]{0,40}\.[\w.]{1,40})");
    if (name.size() > 200 || !std::regex_match(name, kPlainName)) continue;
    std::filesystem::create_directory((folder / name).parent_path());
    write_scratch("checkpoint/" + name, as_text(contents));
  }
  build(folder);
}

void try_gguf(std::string_view file) { build(write_scratch("model.gguf", file)); }

void try_nemo(std::string_view file) { build(write_scratch("model.nemo", file)); }

}  // namespace ingot::fuzz
