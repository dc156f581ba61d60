#include "server/speech_model.h"

#include "artifact/text_task.h"
#include "tasks/speech/transcriber_table.h"

namespace ingot::server {
namespace {

constexpr std::chrono::milliseconds kCheckInterval{100};

}  // namespace

SpeechModel::SpeechModel(const Artifact& artifact, const BackendOpener& open, int64_t max_queue)
    : artifact_(artifact),
      transcriber_(make_transcriber(artifact_,
                                    [&](int64_t bytes_needed) {
                                      std::unique_ptr<Backend> backend = open(bytes_needed);
                                      backend_ = backend.get();
                                      return backend;
                                    })),
      admission_(1 + max_queue) {}

SpeechModel::Turn SpeechModel::wait_for_turn(const std::function<void()>& check) {
  Turn turn;  // outlives the lock, which its end takes again
  std::unique_lock lock(mutex_);
  const auto place = line_.insert(line_.end(), admission_.enter(1));
  turn = Turn(this, [place](SpeechModel* model) {
    const std::lock_guard leaving(model->mutex_);
    model->line_.erase(place);
    model->line_moved_.notify_all();
  });
  while (!line_moved_.wait_for(lock, kCheckInterval, [&] { return place == line_.begin(); })) check();
  return turn;
}

TranscriptSummary SpeechModel::transcribe(audio::Source& source, const TranscribeOptions& options,
                                          const SegmentHandler& on_segment) {
  try {
    TranscriptSummary summary = transcriber_->transcribe(source, options, on_segment);
    audio_seconds_ += summary.audio_seconds;
    return summary;
  } catch (const std::exception&) {
    check_device();
    throw;
  }
}

// Most errors are one request's. A device that cannot even finish its queue is lost to all.
void SpeechModel::check_device() {
  try {
    backend_->finish();
  } catch (const std::exception& error) {
    const std::lock_guard lock(mutex_);
    failure_ = error.what();
  }
}

bool SpeechModel::has_tokenizer() const { return artifact_.asset(text_task::kTokenizerAsset).has_value(); }

std::optional<std::string> SpeechModel::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

}  // namespace ingot::server
