#pragma once

#include <map>

#include "artifact/hash.h"
#include "artifact/header.h"

namespace ingot {

// Contents by name: the tokenizer, the chat template.
using Assets = std::map<std::string, std::string>;

// Writes an .ingot file as its weights arrive. Nothing appears at `path` before commit().
class ArtifactWriter {
 public:
  ArtifactWriter(const Path& path, Module module, Json task, Assets assets, Loans loans = {});

  // The next bytes of the module's weights, in their order and without the borrowed ones. A piece lies within
  // one weight.
  void append(Bytes piece);
  void commit();

 private:
  void skip_borrowed();

  AtomicFile file_;
  Header header_;
  Assets assets_;
  uint64_t file_size_ = 0;

  size_t section_ = 0;
  uint64_t written_ = 0;  // of that section
  Hasher hasher_;
};

}  // namespace ingot
