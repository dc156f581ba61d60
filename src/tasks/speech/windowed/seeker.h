#pragma once

#include "tasks/speech/windowed/stretches.h"
#include "tasks/speech/windowed/window.h"

namespace ingot::windowed {

// The language of a recording, which its windows share from any thread.
class SpokenLanguage {
 public:
  // Empty to detect it.
  explicit SpokenLanguage(std::string code) : code_(std::move(code)), is_settled_(!code_.empty()) {}

  std::string code() const;
  bool is_settled() const { return is_settled_; }
  // Detects it unless it is settled. What too little sound tells holds only for that window.
  std::string of(EncodedWindow& window, const Settings& settings, bool settles);

 private:
  mutable std::mutex mutex_;
  std::string code_;
  std::atomic<bool> is_settled_;
};

// What the windows of one recording have in common.
struct Shared {
  Network& network;
  const Settings& settings;
  const std::atomic<bool>& is_abandoned;
  SpokenLanguage language;
  std::vector<Token> hotwords;
};

// Goes through sound of any length a window at a time. Each starts where the text of the last one ended.
class Seeker {
 public:
  // `earlier` is the text before the sound. With `conditions`, each window's text joins it.
  Seeker(Shared& shared, const TranscribeOptions& options, std::vector<Token>& earlier, bool conditions,
         SegmentHandler on_segment);

  // Returns the number of samples.
  int64_t run(audio::Source& source);
  // Knowing where the speech is, it spends no window on a pause, and goes back to speech that got no text.
  void run(const Piece& piece, Recognizer::Pass pass);

 private:
  int64_t transcribe_window(std::span<const float> samples);
  bool needs_alignment() const;
  int64_t earliest_end() const;
  void retreat_to_pause(Division& division) const;
  int64_t covered_samples(const WindowText& text, const Division& division) const;
  std::vector<float> features_of(std::span<const float> samples) const;
  std::vector<Token> task_tokens(bool timestamps) const;
  double time_of(int64_t position) const;
  std::vector<Segment> segments_of(EncodedWindow& window, const WindowText& text, const Division& division);
  std::vector<double> token_times(EncodedWindow& window, std::span<const Segment> segments,
                                  int64_t positions);
  void add_words(Segment& segment, std::span<const float> log_probabilities,
                 std::span<const double> times) const;

  Shared& shared_;
  const Settings& settings_;
  const TranscribeOptions& options_;
  std::vector<Token>& earlier_;
  bool conditions_;
  SegmentHandler on_segment_;
  const Piece* piece_ = nullptr;
  bool is_draft_ = false;
  std::string language_;
  int64_t start_ = 0;  // the window's place in the sound, and its size, in samples
  int64_t size_ = 0;
};

}  // namespace ingot::windowed
