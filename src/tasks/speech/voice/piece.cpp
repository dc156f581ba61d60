#include "tasks/speech/voice/piece.h"

#include <algorithm>
#include <utility>

#include "audio/loudness.h"

namespace ingot {
namespace {

constexpr int64_t kShortestPause = audio::samples_in(0.15);
// A pause of this length is taken for the end of a sentence, and a longer one is no better a place to cut.
constexpr int64_t kSentencePause = audio::samples_in(0.6);
// A model's window costs the same however full it is. So a pause must be longer by one part in so many of the
// room that cutting there leaves unused.
constexpr int64_t kRoomPerPause = 25;

}  // namespace

void Piece::note_stretch(Stretch stretch) {
  if (stretches_.empty() || source_of(stretch.start) != stretch.source) stretches_.push_back(stretch);
}

void Piece::note_speech(SampleRange range) {
  if (range.start >= range.end) return;
  if (speech_.empty() || range.start - speech_.back().end >= kShortestPause) speech_.push_back(range);
  speech_.back().end = range.end;
}

void Piece::append(std::span<const float> samples, int64_t source, bool is_speech) {
  if (samples.empty()) return;
  note_stretch({size(), source});
  if (is_speech) note_speech({size(), size() + std::ssize(samples)});
  samples_.insert(samples_.end(), samples.begin(), samples.end());
}

void Piece::append(const Piece& more) {
  for (const auto& [start, source] : more.stretches_) note_stretch({size() + start, source});
  for (const auto& [start, end] : more.speech_) note_speech({size() + start, size() + end});
  samples_.insert(samples_.end(), more.samples_.begin(), more.samples_.end());
}

Piece Piece::part(SampleRange range) const {
  Piece part = outline(range);
  if (range.start < range.end)
    part.samples_.assign(samples_.begin() + range.start, samples_.begin() + range.end);
  return part;
}

Piece Piece::outline(SampleRange range) const {
  Piece part;
  if (range.start >= range.end) return part;
  part.note_stretch({0, source_of(range.start)});
  for (const auto& [start, source] : stretches_) {
    if (start > range.start && start < range.end) part.note_stretch({start - range.start, source});
  }
  for (const auto& [start, end] : speech_)
    part.note_speech({std::max(start, range.start) - range.start, std::min(end, range.end) - range.start});
  return part;
}

Piece Piece::take_front(int64_t count) {
  Piece front = outline({0, count}), rest = outline({count, size()});
  // Only the rest is copied, into room for the next piece.
  rest.samples_.reserve(samples_.capacity());
  rest.samples_.assign(samples_.begin() + count, samples_.end());
  front.samples_ = std::move(samples_);
  front.samples_.resize(count);
  *this = std::move(rest);
  return front;
}

int64_t Piece::speech_within(SampleRange range) const {
  int64_t total = 0;
  for (const auto& [start, end] : speech_)
    total += std::max<int64_t>(std::min(end, range.end) - std::max(start, range.start), 0);
  return total;
}

int64_t Piece::source_of(int64_t position, bool is_end) const {
  const auto next = std::ranges::upper_bound(stretches_, position - (is_end ? 1 : 0), {}, &Stretch::start);
  const Stretch& stretch = next == stretches_.begin() ? *next : *std::prev(next);
  return stretch.source + position - stretch.start;
}

bool Piece::has_joint_within(SampleRange range) const {
  return range.start < range.end &&
         source_of(range.end, true) - source_of(range.start) > range.end - range.start;
}

std::optional<int64_t> Piece::longest_pause() const {
  std::pair<int64_t, std::optional<int64_t>> best;  // its length, and its middle
  for (size_t next = 1; next < speech_.size(); ++next) {
    const SampleRange pause{speech_[next - 1].end, speech_[next].start};
    best = std::max(best, {pause.end - pause.start, (pause.start + pause.end) / 2});
  }
  return best.second;
}

int64_t Piece::best_cut(int64_t longest) const {
  const int64_t earliest = longest / 2;
  std::optional<std::pair<int64_t, int64_t>> best;  // its merit, and the cut
  for (size_t index = 0; index < speech_.size(); ++index) {
    const SampleRange pause{speech_[index].end,
                            index + 1 < speech_.size() ? speech_[index + 1].start : size()};
    const auto joint = std::ranges::upper_bound(stretches_, pause.start, {}, &Stretch::start);
    const bool is_joined = joint != stretches_.end() && joint->start <= pause.end;
    const int64_t cut = std::min(is_joined ? joint->start : (pause.start + pause.end) / 2, longest);
    if (cut < earliest || cut - pause.start < kShortestPause / 2) continue;
    const std::pair choice(std::min(pause.end - pause.start, kSentencePause) + cut / kRoomPerPause, cut);
    best = std::max(best.value_or(choice), choice);
  }
  if (best) return best->second;
  return static_cast<int64_t>(audio::quietest_cut(samples_, longest - longest / 5, longest));
}

}  // namespace ingot
