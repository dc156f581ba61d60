// A transcriber pulls its sound, and a caller with live audio pushes it. So the transcriber runs on a thread
// of its own, and the two take turns: only one of them runs at a time.
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "api/samples.h"
#include "api/speech.h"

namespace ingot::api {
namespace {

class Listener {
 public:
  Listener(const ingot_model* model, int rate, const ingot_transcribe_options* options)
      : transcription_(std::in_place, model, options, /*live=*/true),
        source_(open_samples([this] { return await_samples(); }, rate)),
        thread_(&Listener::transcribe, this) {}

  ~Listener() { stop(); }
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  // Runs the transcriber up to its first read, by which it has refused any bad options.
  void start() { advance({}); }

  void feed(std::span<const float> samples) {
    check_open();
    if (!samples.empty()) advance(samples);
  }

  std::unique_ptr<Transcript> finish() {
    check_open();
    advance({});
    stop();
    transcript_->complete(std::move(summary_));
    return std::move(transcript_);
  }

  bool has_forked() const { return made_.has_forked(); }

 private:
  enum class Turn : uint8_t { kCaller, kTranscriber };

  void check_open() const {
    check_same_process(made_);
    if (!transcription_) refuse("this listener has ended. Start another");
    if (is_advancing_) refuse("a listener cannot be used by its own callback, or by two threads at once");
  }

  void advance(std::span<const float> samples) {
    is_advancing_ = true;
    try {
      if (transcription_->is_cancelled()) throw_cancelled();
      samples_ = samples;
      resume_transcriber();
      for (Segment& segment : std::exchange(new_segments_, {}))
        transcription_->show(transcript_->add(std::move(segment)));
      if (error_) std::rethrow_exception(error_);
    } catch (...) {
      stop();
      throw;
    }
    is_advancing_ = false;
  }

  void stop() {
    if (!transcription_) return;
    is_abandoned_ = true;
    resume_transcriber();
    thread_.join();
    transcription_.reset();
  }

  void resume_transcriber() {
    // A model may write its end token before the audio ends.
    if (is_over_) return;
    give_turn(Turn::kTranscriber);
    await_turn(Turn::kCaller);
  }

  void transcribe() {
    await_turn(Turn::kTranscriber);
    try {
      if (!is_abandoned_)
        summary_ = transcription_->run(*source_,
                                       [this](const Segment& segment) { new_segments_.push_back(segment); });
    } catch (...) {
      error_ = std::current_exception();
    }
    is_over_ = true;
    give_turn(Turn::kCaller);
  }

  std::span<const float> await_samples() {
    give_turn(Turn::kCaller);
    await_turn(Turn::kTranscriber);
    if (is_abandoned_) throw_cancelled();
    return samples_;
  }

  void give_turn(Turn turn) {
    const std::scoped_lock lock(mutex_);
    turn_ = turn;
    turn_changed_.notify_one();
  }

  void await_turn(Turn turn) {
    std::unique_lock lock(mutex_);
    turn_changed_.wait(lock, [&] { return turn_ == turn; });
  }

  ForkGuard made_;
  std::mutex mutex_;
  std::condition_variable turn_changed_;
  Turn turn_ = Turn::kCaller;

  // These belong to the thread whose turn it is.
  std::optional<Transcription> transcription_;  // until the listener ends
  std::unique_ptr<audio::Source> source_;
  std::span<const float> samples_;
  std::vector<Segment> new_segments_;
  std::unique_ptr<Transcript> transcript_ = std::make_unique<Transcript>(*transcription_);
  TranscriptSummary summary_;
  std::exception_ptr error_;
  bool is_advancing_ = false;
  bool is_abandoned_ = false;
  bool is_over_ = false;

  std::thread thread_;
};

}  // namespace
}  // namespace ingot::api

using namespace ingot::api;

struct ingot_listener : Listener {  // NOLINT(readability-identifier-naming)
  using Listener::Listener;
};

ingot_status ingot_listen(ingot_model* model, int32_t rate, const ingot_transcribe_options* options,
                          ingot_listener** listener) {
  return produce(listener, [&] {
    auto made = std::make_unique<ingot_listener>(model, rate, options);
    made->start();
    return made;
  });
}

ingot_status ingot_listener_feed(ingot_listener* listener, const float* samples, size_t count) {
  return guarded([&] { required(listener, "listener")->feed(required(samples, count, "samples")); });
}

ingot_status ingot_listener_finish(ingot_listener* listener, ingot_transcript** transcript) {
  return produce_if_wanted(transcript, [&] { return required(listener, "listener")->finish(); });
}

void ingot_listener_free(ingot_listener* listener) {
  if (listener != nullptr && !listener->has_forked()) delete listener;
}
