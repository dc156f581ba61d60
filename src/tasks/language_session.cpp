#include "tasks/language_session.h"

#include "tasks/loading.h"

namespace ingot {
namespace {

InstanceOptions instance_options(const LanguageModel& model, const Backend& backend, Capacity capacity) {
  InstanceOptions options = model.state_for(capacity);
  if (backend.room) options.working_bytes = model.estimate_memory(capacity).working;
  return with_mapped_weights(std::move(options), model.artifact(), backend);
}

}  // namespace

LanguageSession::LanguageSession(const LanguageModel& model, std::unique_ptr<Backend> backend,
                                 Capacity capacity)
    : LanguageSession(model, *backend, capacity) {
  own_backend_ = std::move(backend);
}

LanguageSession::LanguageSession(const LanguageModel& model, Backend& backend, Capacity capacity)
    : instance_(backend, model.artifact().module(), model.artifact().weights(),
                instance_options(model, backend, capacity)),
      decoder_(instance_) {
  if (const std::optional<AudioWindow>& window = model.audio_window())
    audio_encoder_.emplace(instance_, *window);
}

int64_t LanguageSession::prefill_chunk() const {
  return backend().is_asynchronous() ? kGpuPrefillChunk : kCpuPrefillChunk;
}

std::vector<float> LanguageSession::embed(const Prompt& prompt) {
  if (!audio_encoder_) return {};
  const int64_t width = audio_encoder_->window().width;
  std::vector<float> rows(prompt.tokens.size() * width);
  for (const Prompt::Clip& clip : prompt.clips) {
    std::ranges::copy(audio_encoder_->embed(audio_encoder_->features(*clip.samples)),
                      rows.begin() + clip.position * width);
  }
  return rows;
}

}  // namespace ingot
