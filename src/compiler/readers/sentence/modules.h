// The files in which sentence-transformers says what surrounds a model.
#pragma once

#include "compiler/readers/config.h"

namespace ingot {

struct SentenceModule {
  std::string type;  // the class alone, such as "Pooling"
  Path folder;
  Config config;

  // Where a layer with weights has them.
  Path weights() const;
};

struct SentenceFiles {
  // Each may be missing.
  explicit SentenceFiles(const Path& folder);

  bool has(std::string_view type) const;

  Path list;                            // modules.json
  std::vector<SentenceModule> modules;  // after the transformer
  Config transformer;
  Config model;
  std::vector<Path> paths;  // of all that may be read
};

}  // namespace ingot
