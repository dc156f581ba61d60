#include "cli/render/transcript_printer.h"

#include "base/error.h"
#include "base/strings.h"

namespace ingot::cli {

TranscriptPrinter::TranscriptPrinter(Style style) : style_(std::move(style)) {
  const bool join_words = style_.live && !style_.words;
  if (style_.format == "srt") subtitles_.emplace(SubtitleWriter::Format::kSrt, join_words);
  if (style_.format == "vtt") subtitles_.emplace(SubtitleWriter::Format::kVtt, join_words);
}

std::string TranscriptPrinter::push(const Segment& segment) {
  has_text_ = has_text_ || !trim(segment.text).empty();
  if (style_.format == "json" || !style_.timed_lists.empty()) segments_.push_back(segment);
  if (style_.format == "json") return "";
  if (segment.words.empty() || !style_.words) return push_piece({segment.start, segment.end, segment.text});
  std::string text;
  for (const Word& word : segment.words) text += push_piece(word);
  return text;
}

std::string TranscriptPrinter::push_piece(const Word& piece) {
  if (subtitles_) return subtitles_->push(piece);
  if (line_is_open_) return piece.text;
  const std::string line = tidy_text(piece.text);
  if (line.empty()) return "";
  if (style_.words) return str("{:.2f}\t{:.2f}\t{}\n", piece.start, piece.end, line);
  if (style_.whole_lines) return line + '\n';
  line_is_open_ = true;
  return piece.text.substr(piece.text.find_first_not_of(" \n"));
}

std::string TranscriptPrinter::timed_lists() const {
  std::string text;
  const auto add = [&](std::string_view unit, std::string_view title, const auto& parts_of) {
    if (style_.timed_lists != unit && style_.timed_lists != "all") return;
    text += str("\n{} timestamps:\n", title);
    for (const Segment& segment : segments_) {
      for (const Word& part : parts_of(segment))
        text += str("{:.2f}s - {:.2f}s : {}\n", part.start, part.end, tidy_text(part.text));
    }
  };
  add("segment", "Segment",
      [](const Segment& all) { return std::vector<Word>{{all.start, all.end, all.text}}; });
  add("word", "Word", std::mem_fn(&Segment::words));
  add("token", "Token", std::mem_fn(&Segment::pieces));
  return text;
}

std::string TranscriptPrinter::finish(const Json::Object& details) {
  if (subtitles_) return subtitles_->finish();
  if (style_.format == "text") return (line_is_open_ || !has_text_ ? "\n" : "") + timed_lists();
  Json report = transcript_json(segments_, style_.words);
  for (const auto& [key, value] : details) report.set(key, value);
  return report.dump() + '\n';
}

}  // namespace ingot::cli
