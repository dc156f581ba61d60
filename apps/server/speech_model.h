#pragma once

#include <condition_variable>
#include <list>
#include <mutex>

#include "server/admission.h"
#include "tasks/speech/transcriber.h"

namespace ingot::server {

// A transcriber that requests take turns at, in the order of their arrival.
class SpeechModel {
 public:
  // The next request's turn comes when the last copy goes.
  using Turn = std::shared_ptr<void>;

  // The artifact outlives it.
  SpeechModel(const Artifact& artifact, const BackendOpener& open, int64_t max_queue);

  // Throws ApiError if the queue is full. Calls `check` while it waits, which may throw.
  Turn wait_for_turn(const std::function<void()>& check);
  // Only during one's turn.
  TranscriptSummary transcribe(audio::Source& source, const TranscribeOptions& options,
                               const SegmentHandler& on_segment);

  bool has_tokenizer() const;
  const Admission& admission() const { return admission_; }
  double audio_seconds() const { return audio_seconds_; }
  // Why the device has stopped working, if it has.
  std::optional<std::string> failure() const;

 private:
  void check_device();

  const Artifact& artifact_;
  Backend* backend_ = nullptr;  // the transcriber's
  std::unique_ptr<Transcriber> transcriber_;
  Admission admission_;
  std::atomic<double> audio_seconds_ = 0;

  mutable std::mutex mutex_;  // for the members below
  std::condition_variable line_moved_;
  std::list<Admission::Pass> line_;
  std::optional<std::string> failure_;
};

}  // namespace ingot::server
