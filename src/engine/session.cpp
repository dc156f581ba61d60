#include "engine/session.h"

#include "engine/loading.h"

namespace ingot {

InstanceOptions instance_options(const DecoderModel& model, const Backend& backend, Capacity capacity) {
  InstanceOptions options = model.state_for(capacity);
  if (backend.room) options.working_bytes = model.estimate_memory(capacity).working;
  return with_mapped_weights(std::move(options), model.artifact(), backend);
}

DecoderSession::DecoderSession(const DecoderModel& model, Backend& backend, Capacity capacity)
    : vision_(model.vision()),
      instance_(backend, model.module(), model.weights(), instance_options(model, backend, capacity)),
      decoder_(instance_) {
  if (const std::optional<AudioWindow>& window = model.audio_window())
    audio_encoder_.emplace(instance_, *window);
}

}  // namespace ingot
