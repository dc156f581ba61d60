#pragma once

#include <mutex>

#include "backends/gpu/cache_file.h"
#include "backends/gpu/metal/adapter.h"

namespace ingot::gpu::metal {

// The GPU's code for pipelines, kept from one run to the next. It is saved on destruction if it has grown.
// Whatever goes wrong with it only means that a pipeline is compiled again.
class Archive {
 public:
  // Null for a GPU that gets none.
  static std::unique_ptr<Archive> open(const Adapter& adapter);

  explicit Archive(const Adapter& adapter);
  ~Archive();

  // These need a Pool, and may be called from several threads at once.
  // The function's pipeline, or null if no earlier run has saved it.
  Owned find(Id function) const;
  void add(Id function);

 private:
  void load();
  void save();

  Id device_;
  CacheFile file_;
  // Metal reads and writes only whole files, so the saved contents get one of their own, without the seal.
  Path unsealed_;
  os::File lock_;
  Owned loaded_;
  std::mutex mutex_;
  std::vector<Owned> additions_;
};

}  // namespace ingot::gpu::metal
