// What `chat` and `serve` make of the flags that they share.
#pragma once

#include "cli/flags/model_argument.h"
#include "engine/engine.h"
#include "engine/fit.h"

namespace ingot::cli {

// What other models of the same process take.
struct Neighbours {
  int64_t host_bytes = 0;   // promised to those on the CPU, which the system counts only once it is used
  int64_t later_bytes = 0;  // the least that those still to be loaded need
  int later_engines = 0;    // which get equal parts of what is left over
};

// A model with its draft, and then its engine.
class LoadedEngine {
 public:
  // The flags are in_own_terms(), and `workload` holds unless --mode names another. Nothing is on a device
  // until start().
  LoadedEngine(ModelFile file, const EngineFlags& flags, Workload workload);
  LoadedEngine(const LoadedEngine&) = delete;
  LoadedEngine& operator=(const LoadedEngine&) = delete;

  const LanguageModel& model() const { return model_; }
  int64_t least_memory() const { return ingot::least_memory(model_, wishes_); }

  // Opens the device, chooses the sizes that were not given, prints them with the estimate, and loads.
  Engine& start(const DeviceFlags& flags, const Neighbours& neighbours = {});
  // Once started: its share of Neighbours::host_bytes.
  int64_t host_bytes() const { return host_bytes_; }

 private:
  LanguageModel model_;
  std::optional<LanguageModel> draft_;
  EngineWishes wishes_;
  std::optional<double> memory_fraction_;
  int64_t host_bytes_ = 0;
  std::optional<Engine> engine_;
};

}  // namespace ingot::cli
