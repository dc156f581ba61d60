#include "tasks/speech/timing.h"

#include "audio/loudness.h"
#include "tasks/speech/scripts.h"
#include "text/unicode.h"

namespace ingot {
namespace {

// How far a model's times may be off. A word that lies further from any speech is taken to be one that the
// detector missed.
constexpr int64_t kTimeSlack = audio::samples_in(0.4);
constexpr int64_t kShortestWord = audio::samples_in(0.06);
// Less than this may be a cough or a laugh, for which a model rightly writes nothing.
constexpr int64_t kLeastUnheard = audio::samples_in(1);
// The same within an utterance, where a time that is too early would have words written twice.
constexpr int64_t kLeastUnheardRest = audio::samples_in(1.5);
constexpr int64_t kUnheardMargin = audio::samples_in(0.3);

// Slow English, which counts as so many seconds of a piece's own speech.
constexpr double kUsualTokensASecond = 3;
constexpr double kUsualPaceSeconds = 3;
constexpr double kLeastMissingSeconds = 2.5;
constexpr double kLeastMissingShare = 0.4;

template <typename Timed>
SampleRange range_of(const Timed& timed) {
  return {audio::samples_in(timed.start), audio::samples_in(timed.end)};
}

template <typename Timed>
void set_range(Timed& timed, SampleRange range) {
  timed.start = audio::seconds_of(range.start);
  timed.end = audio::seconds_of(range.end);
}

// Below 0, how far apart they are.
int64_t overlap(SampleRange a, SampleRange b) { return std::min(a.end, b.end) - std::max(a.start, b.start); }

bool ends_phrase(const Word& word) { return ends_sentence(word.text) || ends_clause(word.text); }

// The utterance that a word was most likely spoken in, or null. Pauses mostly follow punctuation, so that
// decides for a word that lies in one or reaches across it.
const SampleRange* utterance_of(const Word& word, bool starts_phrase, std::span<const SampleRange> speech) {
  const SampleRange own = range_of(word);
  const int64_t lean = (starts_phrase ? 1 : 0) - (ends_phrase(word) ? 1 : 0);
  const SampleRange* best = nullptr;
  int64_t most = 0;
  for (const SampleRange& utterance : speech) {
    const int64_t shared = overlap(own, utterance);
    if (shared < -kTimeSlack) continue;
    // Of two, the later one wins if the word leans forward, unless it lies well within the earlier.
    const bool is_edge = lean > 0 ? best != nullptr && best->end - own.start < kTimeSlack
                                  : own.end - utterance.start < kTimeSlack;
    if (best == nullptr || (lean != 0 && is_edge ? lean > 0 : shared > most)) {
      best = &utterance;
      most = shared;
    }
  }
  return best;
}

// The detector is late for a word that starts with a hiss. So each utterance also takes the sound just before
// it, for as long as that stands out from the pause and is not far below the voice.
std::vector<SampleRange> with_early_onsets(const Piece& piece) {
  constexpr int64_t kStep = audio::samples_in(0.02), kReach = audio::samples_in(0.12);
  constexpr double kAbovePause = 10, kBelowVoice = 300;
  const auto power = [&](int64_t start, int64_t end) {
    return audio::power_of(piece.samples().subspan(start, end - start));
  };
  std::vector<SampleRange> speech(piece.speech().begin(), piece.speech().end());
  int64_t last_end = 0;
  for (auto& [start, end] : speech) {
    const int64_t earliest = start - kReach,
                  pause = std::max(std::exchange(last_end, end), earliest - kTimeSlack);
    if (earliest - pause < kReach) continue;
    const double least =
        std::max(kAbovePause * power(pause, pause + kReach), power(start, end) / kBelowVoice);
    while (start > earliest && power(start - kStep, start) > least) start -= kStep;
  }
  return speech;
}

void fit_words(std::span<Segment> segments, std::span<const SampleRange> speech) {
  const SampleRange* last_utterance = nullptr;
  const Word* last = nullptr;
  for (Segment& segment : segments) {
    for (Word& word : segment.words) {
      SampleRange own = range_of(word);
      const bool starts_phrase = last == nullptr || ends_phrase(*last) || &word == segment.words.data();
      const SampleRange* utterance = utterance_of(word, starts_phrase, speech);
      if (utterance != nullptr && last_utterance != nullptr) utterance = std::max(utterance, last_utterance);
      if (utterance != nullptr) {
        const bool opens = utterance != last_utterance && own.start - utterance->start < kTimeSlack;
        const int64_t latest = std::max(utterance->end - kShortestWord, utterance->start);
        own.start = opens ? utterance->start : std::clamp(own.start, utterance->start, latest);
        own.end = std::min(std::max(own.end, own.start + kShortestWord), utterance->end);
        last_utterance = utterance;
      }
      if (last != nullptr) own.start = std::max(own.start, range_of(*last).end);
      set_range(word, {own.start, std::max(own.end, own.start)});
      last = &word;
    }
  }
}

// The alignment may stretch a sentence's first word back over a break, to a sound that was taken for speech.
void join_first_words(Segment& segment, const Piece& piece, std::span<const SampleRange> speech) {
  for (size_t index = 0; index + 1 < segment.words.size(); ++index) {
    Word& word = segment.words[index];
    SampleRange next = range_of(segment.words[index + 1]);
    if ((index > 0 && !ends_sentence(segment.words[index - 1].text)) || ends_phrase(word) ||
        !piece.has_joint_within({range_of(word).start, next.start + 1}))
      continue;
    const auto utterance = std::ranges::upper_bound(speech, next.start, {}, &SampleRange::end);
    const int64_t start = utterance == speech.end() ? next.start : std::min(utterance->start, next.start);
    next.start = std::clamp(start + kShortestWord, next.start, next.end);
    set_range(word, {start, next.start});
    set_range(segment.words[index + 1], next);
  }
}

// Without words: its ends move in to the first and last utterance that it has more than the edge of.
void fit_segment(Segment& segment, std::span<const SampleRange> speech) {
  const SampleRange own = range_of(segment);
  std::optional<SampleRange> heard;
  for (const SampleRange& utterance : speech) {
    if (overlap(own, utterance) >= std::min(kTimeSlack, (utterance.end - utterance.start) / 2))
      heard = SampleRange{heard.value_or(utterance).start, utterance.end};
  }
  if (heard) set_range(segment, {std::max(own.start, heard->start), std::min(own.end, heard->end)});
}

template <typename Timed>
void move_to_source(Timed& timed, const Piece& piece) {
  const SampleRange own = range_of(timed);
  const int64_t start = piece.source_of(std::min(own.start, piece.size()));
  set_range(timed, {start, std::max(piece.source_of(std::min(own.end, piece.size()), true), start)});
}

}  // namespace

std::vector<Segment> in_source_time(std::vector<Segment> segments, const Piece& piece,
                                    const TranscribeOptions& options) {
  const std::vector<SampleRange> speech = with_early_onsets(piece);
  if (options.finds_speech()) fit_words(segments, speech);
  std::vector<Segment> placed;
  for (Segment& segment : segments) {
    join_first_words(segment, piece, speech);
    const std::vector<Word>& words = segment.words;
    size_t first = 0;
    for (size_t index = 1; index < words.size(); ++index) {
      if (!piece.has_joint_within({range_of(words[index - 1]).start, range_of(words[index]).start + 1}))
        continue;
      placed.push_back(segment.part(std::exchange(first, index), index));
    }
    if (options.finds_speech() && words.empty()) fit_segment(segment, speech);
    if (!words.empty()) set_range(segment, {range_of(words.front()).start, range_of(words.back()).end});
    placed.push_back(first > 0 ? segment.part(first, words.size()) : std::move(segment));
  }
  for (Segment& segment : placed) {
    move_to_source(segment, piece);
    for (Word& word : segment.words) move_to_source(word, piece);
    for (Word& token : segment.pieces) move_to_source(token, piece);
    if (segment.window)
      segment.window->start = audio::seconds_of(piece.source_of(audio::samples_in(segment.window->start)));
  }
  return placed;
}

void estimate_words(Segment& segment, const Piece& piece, std::span<const std::string> token_texts,
                    std::span<const float> log_probabilities) {
  int64_t total = 0;
  for (const std::string& text : token_texts) total += columns_of(text);
  const int64_t spoken = piece.speech_within({0, piece.size()});
  const auto time_after = [&](int64_t columns) {
    int64_t left = spoken * columns / total;
    for (const auto& [start, end] : piece.speech()) {
      if (left <= end - start) return audio::seconds_of(start + left);
      left -= end - start;
    }
    return segment.end;
  };
  int64_t columns = 0;
  size_t first = 0;  // of the tokens whose character is not complete yet
  for (size_t index = 0; index < token_texts.size(); ++index) {
    const std::string& text = token_texts[index];
    if (text.empty()) continue;
    const std::string_view before = segment.words.empty() ? "" : std::string_view(segment.words.back().text);
    if (before.empty() || may_break(unicode::code_point_at(before, unicode::previous(before, before.size())),
                                    unicode::code_point_at(text, 0)))
      segment.words.push_back({.start = time_after(columns), .first_token = first});
    Word& word = segment.words.back();
    columns += columns_of(text);
    first = index + 1;
    word.text += text;
    word.end = time_after(columns);
    if (!log_probabilities.empty())
      word.confidence = confidence_of(log_probabilities.subspan(word.first_token, first - word.first_token));
  }
}

int64_t nearest_pause(int64_t position, const Piece& piece) {
  const std::span<const SampleRange> speech = piece.speech();
  std::pair best(-2 * kTimeSlack, std::min(position, piece.size()));
  for (size_t index = 0; index < speech.size(); ++index) {
    const SampleRange pause{speech[index].end,
                            index + 1 < speech.size() ? speech[index + 1].start : piece.size()};
    best = std::max(best, {overlap(pause, {position, position}), (pause.start + pause.end) / 2});
  }
  return best.second;
}

bool ends_at_pause(int64_t position, const Piece& piece) {
  const int64_t pause = nearest_pause(position, piece);
  return piece.speech_within({pause, pause + 1}) == 0 &&
         piece.speech_within({pause, position}) < kTimeSlack / 2;
}

std::vector<SampleRange> unheard_speech(std::span<const Segment> segments, const Piece& piece) {
  std::vector<SampleRange> heard;
  for (const Segment& segment : segments) {
    if (segment.words.empty()) heard.push_back(range_of(segment));
    for (const Word& word : segment.words) heard.push_back(range_of(word));
  }
  const std::span<const SampleRange> speech = piece.speech();
  const auto is_heard = [&](SampleRange utterance) {
    const int64_t edge = std::min(kTimeSlack, (utterance.end - utterance.start) / 4);
    const SampleRange middle{utterance.start + edge, utterance.end - edge};
    return std::ranges::any_of(heard, [&](SampleRange range) { return overlap(range, middle) >= 0; });
  };
  std::vector<SampleRange> unheard;
  for (auto next = speech.begin(); next != speech.end();) {
    const auto first = std::find_if_not(next, speech.end(), is_heard);
    next = std::find_if(first, speech.end(), is_heard);
    if (first == next || piece.speech_within({first->start, std::prev(next)->end}) < kLeastUnheard) continue;
    const int64_t earliest = first == speech.begin() ? 0 : std::prev(first)->end;
    const int64_t latest = next == speech.end() ? piece.size() : next->start;
    unheard.push_back({std::max(first->start - kUnheardMargin, earliest),
                       std::min(std::prev(next)->end + kUnheardMargin, latest)});
  }
  return unheard;
}

int64_t speech_after_text(int64_t position, const Piece& piece, bool is_marked) {
  const Segment written{.end = audio::seconds_of(position)};
  const std::vector<SampleRange> unheard = unheard_speech({&written, 1}, piece);
  const int64_t next = unheard.empty() ? piece.size() : unheard[0].start;
  // Noise may hide a pause from the detector, whose utterance then goes on long after the text.
  return is_marked && piece.speech_within({position, next}) >= kLeastUnheardRest ? position : next;
}

std::optional<SampleRange> sparse_stretch(std::span<const Segment> segments, size_t index,
                                          const Piece& piece) {
  const bool is_last = index + 1 == segments.size();
  const SampleRange own{
      index == 0 ? 0 : nearest_pause(range_of(segments[index]).start, piece),
      nearest_pause(is_last ? range_of(segments[index]).end : range_of(segments[index + 1]).start, piece)};
  const double speech = audio::seconds_of(piece.speech_within(own));
  const double other_speech = audio::seconds_of(piece.speech_within({0, piece.size()})) - speech;
  const auto tokens = static_cast<double>(segments[index].tokens.size());
  double other_tokens = -tokens;
  for (const Segment& segment : segments) other_tokens += static_cast<double>(segment.tokens.size());
  // The pace is the speaker's and the language's, as far as the other segments tell.
  const double pace =
      (other_tokens + kUsualTokensASecond * kUsualPaceSeconds) / (other_speech + kUsualPaceSeconds);
  const double missing = speech - tokens / pace;
  return missing >= std::max(kLeastMissingSeconds, kLeastMissingShare * speech) ? std::optional(own)
                                                                                : std::nullopt;
}

void insert_in_order(std::vector<Segment>& segments, std::vector<Segment> found) {
  const double start = found.front().start;
  auto next = std::ranges::upper_bound(segments, start, {}, &Segment::start);
  if (next != segments.begin()) {
    const Segment across = *std::prev(next);
    const auto before = static_cast<size_t>(std::ranges::upper_bound(across.words, start, {}, &Word::start) -
                                            across.words.begin());
    if (before > 0 && before < across.words.size()) {
      *std::prev(next) = across.part(0, before);
      next = segments.insert(next, across.part(before, across.words.size()));
    }
    keep_apart(across.text, found.front());
  }
  if (next != segments.end()) keep_apart(found.back().text, *next);
  segments.insert(next, found.begin(), found.end());
}

void delay(Segment& segment, double seconds) {
  const auto move = [&](auto& timed) {
    timed.start += seconds;
    timed.end += seconds;
  };
  move(segment);
  if (segment.window) segment.window->start += seconds;
  std::ranges::for_each(segment.words, move);
  std::ranges::for_each(segment.pieces, move);
}

void keep_apart(std::string_view earlier, Segment& segment) {
  if (earlier.empty() || segment.text.empty() || segment.text[0] == ' ' ||
      is_unspaced(unicode::code_point_at(segment.text, 0)))
    return;
  segment.text.insert(0, " ");
  if (!segment.words.empty()) segment.words[0].text.insert(0, " ");
  if (!segment.pieces.empty()) segment.pieces[0].text.insert(0, " ");
}

}  // namespace ingot
