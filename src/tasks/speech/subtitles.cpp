#include "tasks/speech/subtitles.h"

#include <cmath>

#include "base/error.h"
#include "base/strings.h"

namespace ingot {
namespace {

using Form = SubtitleWriter::Format;

// Two lines of the usual length, and what a viewer takes for a pause.
constexpr size_t kCueBytes = 84;
constexpr double kCueSeconds = 7;
constexpr double kCuePauseSeconds = 1;

int64_t milliseconds(double seconds) { return std::llround(std::max(seconds, 0.0) * 1000); }

std::string timestamp(int64_t time, Form format) {
  return str("{:02}:{:02}:{:02}{}{:03}", time / 3'600'000, time / 60'000 % 60, time / 1000 % 60,
             format == Form::kSrt ? ',' : '.', time % 1000);
}

// Keeps text from being read as markup or as a cue's times. SubRip has no escapes, so there a word joiner,
// which is invisible, breaks up what would be.
std::string escaped(std::string_view text, Form format) {
  constexpr std::string_view kWordJoiner = "\u2060";
  std::string result;
  for (const char c : text) {
    if (format == Form::kVtt && (c == '&' || c == '<' || c == '>')) {
      result += c == '&' ? "&amp;" : str("&{}t;", c == '<' ? 'l' : 'g');
      continue;
    }
    const bool is_syntax = (c == '>' && result.ends_with("--")) || (c == '\\' && result.ends_with('{')) ||
                           (c != ' ' && result.ends_with('<'));
    if (format == Form::kSrt && is_syntax) result += kWordJoiner;
    result += c;
  }
  return result;
}

Json::Object timed_text(double start, double end, std::string_view text) {
  const auto rounded = [](double seconds) { return static_cast<double>(milliseconds(seconds)) / 1000; };
  return {{"start", rounded(start)}, {"end", rounded(end)}, {"text", text}};
}

}  // namespace

bool SubtitleWriter::starts_cue(const Word& piece) const {
  if (piece.start - pending_.end > kCuePauseSeconds) return true;
  // Some scripts have no spaces, so a cue that has grown far too long ends anywhere.
  if (!piece.text.starts_with(' ')) return pending_.text.size() > 2 * kCueBytes;
  return pending_.text.size() + piece.text.size() > kCueBytes || piece.end - pending_.start > kCueSeconds ||
         pending_.text.find_last_of(".?!") == pending_.text.size() - 1;
}

std::string SubtitleWriter::push(const Word& piece) {
  const std::string before = !pending_.text.empty() && starts_cue(piece) ? finish() : "";
  if (pending_.text.empty()) pending_.start = piece.start;
  pending_.end = piece.end;
  pending_.text += piece.text;
  return join_words_ ? before : finish();
}

std::string SubtitleWriter::finish() {
  std::string result = !std::exchange(started_, true) && format_ == Form::kVtt ? "WEBVTT\n\n" : "";
  const std::string text = tidy_text(std::exchange(pending_.text, {}));
  if (text.empty()) return result;
  if (format_ == Form::kSrt) result += str("{}\n", ++cues_);
  // Players drop a cue that does not end after it starts.
  const int64_t start = milliseconds(pending_.start);
  const int64_t end = std::max(milliseconds(pending_.end), start + 1);
  return result +
         str("{} --> {}\n{}\n\n", timestamp(start, format_), timestamp(end, format_), escaped(text, format_));
}

std::string tidy_text(std::string_view text) {
  std::string result;
  for (const char c : text) {
    if (static_cast<unsigned char>(c) > ' ') {
      result += c;
    } else if (!result.empty() && result.back() != ' ') {
      result += ' ';
    }
  }
  if (result.ends_with(' ')) result.pop_back();
  return result;
}

Json transcript_json(std::span<const Segment> segments, bool with_words) {
  std::string text;
  Json::Array tokens;
  Json::Array entries;
  for (const Segment& segment : segments) {
    text += segment.text;
    tokens.insert(tokens.end(), segment.tokens.begin(), segment.tokens.end());
    Json& entry = entries.emplace_back(timed_text(segment.start, segment.end, segment.text));
    entry.set("tokens", Json::list(segment.tokens));
    Json::Array words;
    for (const Word& word : segment.words) words.emplace_back(timed_text(word.start, word.end, word.text));
    if (with_words) entry.set("words", std::move(words));
  }
  return Json::Object{{"text", trim(text)}, {"tokens", std::move(tokens)}, {"segments", std::move(entries)}};
}

}  // namespace ingot
