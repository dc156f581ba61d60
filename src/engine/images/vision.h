#pragma once

#include "artifact/image_task.h"
#include "engine/prompt.h"
#include "runtime/memory_need.h"

namespace ingot {

// What the engine needs of a model that takes images. It is tied to no device, and the file outlives it.
class Vision {
 public:
  // Refuses functions that do not fit the task.
  explicit Vision(const Artifact& artifact);

  const Artifact& artifact() const { return artifact_; }
  const ImageTask& task() const { return task_; }
  const image::Processor& processor() const { return processor_; }
  // Each is loaded on its own, the tower only for the first image.
  const ModulePart& text() const { return text_; }
  const ModulePart& tower() const { return tower_; }
  // Of an embedding.
  int64_t width() const { return width_; }

  // With `coarse`, it becomes few tokens.
  Picture picture(std::shared_ptr<const image::Image> image, bool coarse) const;
  // The most rows that a step must hold together.
  int64_t rows_together() const;
  // For a call on so many tiles of this size.
  InstanceOptions tower_state(image::Size tile, int64_t tiles) const;
  MemoryEstimate tower_memory(image::Size tile, int64_t tiles) const;
  // For one tile of a usual picture.
  int64_t usual_tower_bytes() const;

 private:
  const Artifact& artifact_;
  ImageTask task_;
  image::Processor processor_;
  ModulePart text_;
  ModulePart tower_;
  int64_t width_ = 0;
};

}  // namespace ingot
