#pragma once

#include <atomic>

#include "server/admission.h"
#include "server/turnstile.h"
#include "tasks/speech/transcriber.h"

namespace ingot::server {

// A transcriber that recordings take turns at, a window or piece each.
class SpeechModel {
 public:
  struct Work {
    audio::Source& source;
    double seconds = 0;
    int64_t client = 0;
    std::function<void()> check;  // throws once the work is no longer wanted
  };

  // The artifact outlives it.
  SpeechModel(const Artifact& artifact, const BackendOpener& open, int64_t max_queue);

  // From any thread. Others have their turns while `on_segment` runs.
  TranscriptSummary transcribe(const Work& work, TranscribeOptions options, const SegmentHandler& on_segment);

  bool has_tokenizer() const;
  Admission& admission() { return admission_; }
  double audio_seconds() const { return audio_seconds_; }
  // Why the device has stopped working, if it has.
  std::optional<std::string> failure() const;

 private:
  void check_device();

  const Artifact& artifact_;
  Backend* backend_ = nullptr;  // the transcriber's
  std::unique_ptr<Transcriber> transcriber_;
  bool can_interleave_;  // it keeps nothing of a recording on the device from one piece to the next
  Admission admission_;
  Turnstile turnstile_;
  std::atomic<double> audio_seconds_ = 0;

  mutable std::mutex mutex_;  // for the member below
  std::optional<std::string> failure_;
};

}  // namespace ingot::server
