#include "engine/images/vision.h"

#include "artifact/hash.h"
#include "engine/loading.h"
#include "runtime/decoder.h"

namespace ingot {

Vision::Vision(const Artifact& artifact)
    : artifact_(artifact),
      task_(ImageTask::from_json(artifact.task()[ImageTask::kKey])),
      processor_(image::Processor::from_json(task_.processor)),
      text_(without_vision_tower(artifact)),
      tower_(vision_tower_of(artifact)) {
  const Function& tower = stored_function(artifact, ImageTask::kTower);
  const Function &plain = stored_function(artifact, Decoder::kFunction),
                 &seeing = stored_function(artifact, ImageTask::kDecoder);
  const auto result = [](const Function& function) {
    return function.outputs.size() == 1 ? function.values[function.outputs[0]].type : Type();
  };
  const Type embeddings = result(tower);
  if (embeddings.shape.size() == 2) width_ = static_cast<int64_t>(embeddings.shape[1].constant().value_or(0));
  if (tower.symbols.size() != 1 || width_ < 1 || embeddings != Type{DType::kF32, {tower.symbol(0), width_}} ||
      result(seeing) != result(plain) || tower_.weights.empty() ||
      (task_.sees_ahead && processor_.fit == image::Processor::Fit::kArea))
    refuse("its functions for images are not those that its task needs");
}

Picture Vision::picture(std::shared_ptr<const image::Image> image, bool coarse) const {
  constexpr int64_t kMostElongation = 200;
  const image::Size size = image->size();
  if (processor_.fit == image::Processor::Fit::kArea &&
      std::max(size.width, size.height) > kMostElongation * std::min(size.width, size.height)) {
    refuse("{}: has {} x {} pixels, and this model takes no side over {} times the other. Crop it",
           image->name(), size.width, size.height, kMostElongation);
  }
  const image::Tiling tiling = processor_.tiling(size, coarse);
  const std::array<int64_t, 5> identity = {static_cast<int64_t>(hash_of(as_bytes(image->bytes()))),
                                           size.width, tiling.tile.width, tiling.tile.height, tiling.tiles()};
  return {std::move(image), tiling, processor_.tokens_of(tiling.tile),
          hash_of(std::as_bytes(std::span(identity)))};
}

int64_t Vision::rows_together() const {
  return task_.sees_ahead ? processor_.tokens_of({processor_.side, processor_.side}).area() : 0;
}

InstanceOptions Vision::tower_state(image::Size tile, int64_t tiles) const {
  return {.pages = {tiles * ceil_div(processor_.patches_of(tile).area(), kPageTokens)}};
}

MemoryEstimate Vision::tower_memory(image::Size tile, int64_t tiles) const {
  return memory_need(tower_.module, tower_state(tile, tiles), tower_.module.functions[0],
                     std::array{tiles * processor_.tokens_of(tile).area()});
}

int64_t Vision::usual_tower_bytes() const {
  return tower_memory(processor_.tiling({1920, 1080}, false).tile, 1).total();
}

}  // namespace ingot
