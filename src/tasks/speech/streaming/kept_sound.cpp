#include "tasks/speech/streaming/kept_sound.h"

#include "tasks/speech/timing.h"

namespace ingot {
namespace {

constexpr int64_t kKeptAtOnce = audio::samples_in(10);
constexpr int64_t kRemembered = audio::samples_in(60);

}  // namespace

KeptSound::KeptSound(audio::Source& whole)
    : whole_(whole),
      cutter_(kKeptAtOnce, [this](const Piece& piece) { recent_.append(piece); }),
      finder_(SpeechFinder::kUsualThreshold, std::bind_front(&PieceCutter::push, &cutter_)) {}

size_t KeptSound::read(std::span<float> samples) {
  while (has_more_ && position_ == start_ + recent_.size()) {
    forget_before(position_ - kRemembered);
    std::vector<float> block;
    has_more_ = audio::fill_to(whole_, block, audio::kSampleRate);
    heard_ += std::ssize(block);
    finder_.push(block);
    if (has_more_) continue;
    finder_.flush();
    cutter_.finish();
  }
  const std::span<const float> unread = recent_.samples().subspan(position_ - start_);
  const size_t count = std::min(samples.size(), unread.size());
  std::ranges::copy(unread.first(count), samples.begin());
  position_ += static_cast<int64_t>(count);
  return count;
}

// The last sample stays, since it tells where the end lies in the whole.
void KeptSound::forget_before(int64_t position) {
  const int64_t count = std::min(position, position_ - 1) - start_;
  if (count <= 0) return;
  recent_.take_front(count);
  start_ += count;
}

std::vector<Segment> KeptSound::place(Segment segment, const TranscribeOptions& options) {
  const int64_t end = audio::samples_in(segment.end);
  delay(segment, -audio::seconds_of(start_));
  std::vector<Segment> placed = in_source_time({std::move(segment)}, recent_, options);
  forget_before(end);
  return placed;
}

double KeptSound::source_seconds(double seconds) const {
  return audio::seconds_of(
      recent_.source_of(std::max<int64_t>(audio::samples_in(seconds) - start_, 0), true));
}

TranscriptSummary KeptSound::summary() const {
  return {.audio_seconds = audio::seconds_of(heard_),
          .skipped_seconds = audio::seconds_of(cutter_.skipped()),
          .skipped_sound = audio::seconds_of(cutter_.skipped_sound())};
}

}  // namespace ingot
