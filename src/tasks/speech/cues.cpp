#include "tasks/speech/cues.h"

#include <cmath>

#include "tasks/speech/scripts.h"
#include "text/unicode.h"

namespace ingot {
namespace {

using Units = std::span<const CueBuilder::Unit>;

// No cue stays on through a pause this long.
constexpr double kCuePause = 1;
// A shorter cue cannot be read, so it stays on after its words if there is room.
constexpr double kShortestCue = 1;
// So many cues' worth of text is divided at once, and the last two wait for what follows.
constexpr int kCuesAtOnce = 6;
constexpr size_t kSparedCues = 2;
constexpr size_t kMostUnits = 256;

// Costs, beside that of 1 for each cue.
constexpr double kCostWithinClause = 1;
constexpr double kCostAfterClause = 0.3;
constexpr double kGainForASecondOfPause = 2;
constexpr double kCostOfInnerSentenceEnd = 2;
constexpr double kCostOfASecondTooShort = 4;
// Words after a pause within a cue show before they are spoken. From half a second on, that outweighs a cue.
constexpr double kFreeInnerPause = 0.2;
constexpr double kCostOfASecondOfInnerPause = 6;

// The ends of the parts that `count` things are best divided into. A part that costs infinity is too long,
// and so are all that hold it; one thing alone never is.
std::vector<size_t> best_partition(size_t count, const auto& cost_of) {
  std::vector<std::pair<double, size_t>> best(count + 1,
                                              {HUGE_VAL, 0});  // the cost, and the last part's start
  best[0].first = 0;
  for (size_t end = 1; end <= count; ++end) {
    for (size_t start = end; start-- > 0;) {
      const double cost = cost_of(start, end);
      if (std::isinf(cost)) break;
      best[end] = std::min(best[end], {best[start].first + cost, start});
    }
  }
  std::vector<size_t> ends;
  for (size_t end = count; end > 0; end = best[end].second) ends.insert(ends.begin(), end);
  return ends;
}

int bare_columns(const CueBuilder::Unit& unit) { return unit.columns - (unit.text.starts_with(' ') ? 1 : 0); }

int columns_in(Units units) {
  int columns = bare_columns(units[0]);
  for (const CueBuilder::Unit& unit : units.subspan(1)) columns += unit.columns;
  return columns;
}

int fewest_lines(Units units, int columns) {
  int lines = 1, used = bare_columns(units[0]);
  for (const CueBuilder::Unit& unit : units.subspan(1)) {
    used += unit.columns;
    if (used <= columns) continue;
    ++lines;
    used = bare_columns(unit);
  }
  return lines;
}

// A word in lower case shows that the stop before it was an abbreviation's.
bool ends_sentence_before(Units units, size_t next) {
  const std::string_view text = unicode::strip_left(units[next].text, unicode::is_space);
  return ends_sentence(units[next - 1].text) && !unicode::is_lower(unicode::code_point_at(text, 0));
}

double cost_of_break(Units units, size_t next) {
  if (next == units.size() || ends_sentence_before(units, next)) return 0;
  const double pause = std::max(units[next].start - units[next - 1].end, 0.0);
  const double cost = ends_clause(units[next - 1].text) ? kCostAfterClause : kCostWithinClause;
  return std::max(cost - kGainForASecondOfPause * pause, 0.0);
}

double square(double value) { return value * value; }

double cost_of_cue(Units all, size_t start, size_t end, const CueLimits& limits) {
  const Units own = all.subspan(start, end - start);
  if (own.size() > 1 &&
      (own.back().end - own[0].start > limits.seconds || fewest_lines(own, limits.columns) > limits.lines))
    return HUGE_VAL;
  double cost =
      1 + cost_of_break(all, end) + square(1 - columns_in(own) / (1.0 * limits.columns * limits.lines)) / 2;
  if (end < all.size())
    cost += kCostOfASecondTooShort * std::max(kShortestCue - (all[end].start - own[0].start), 0.0);
  for (size_t next = start + 1; next < end; ++next) {
    const double pause = std::max(all[next].start - all[next - 1].end, 0.0);
    cost += kCostOfASecondOfInnerPause * std::max(pause - kFreeInnerPause, 0.0);
    if (ends_sentence_before(all, next))
      cost += kCostOfInnerSentenceEnd * (1 + kGainForASecondOfPause * pause);
  }
  return cost;
}

// As few as can be, and of like lengths unless a mark offers a better place.
std::vector<std::string> lines_of(Units units, int columns) {
  constexpr double kCostOfLine = 100, kShareOfBreak = 0.25;
  const auto cost_of = [&](size_t start, size_t end) {
    const int used = columns_in(units.subspan(start, end - start));
    if (used > columns && end > start + 1) return HUGE_VAL;
    return kCostOfLine + square(1.0 * used / columns) + kShareOfBreak * cost_of_break(units, end);
  };
  std::vector<std::string> lines;
  size_t next = 0;
  for (const size_t end : best_partition(units.size(), cost_of)) {
    std::string line;
    for (; next < end; ++next) line += units[next].text;
    lines.push_back(tidy_text(line));
  }
  return lines;
}

}  // namespace

std::vector<Cue> CueBuilder::push(const Word& word) {
  std::vector<Cue> cues;
  const std::string tidy = tidy_text(word.text);
  if (tidy.empty()) return cues;
  const std::string text = (static_cast<unsigned char>(word.text[0]) <= ' ' ? " " : "") + tidy;
  const double seconds_a_column = std::max(word.end - word.start, 0.0) / columns_of(text);
  double time = word.start;
  for (std::string_view part : split_at_breaks(text)) {
    // One that is longer than a line is broken where that ends.
    while (!part.empty()) {
      size_t size = unicode::next(part, part[0] == ' ' ? 1 : 0);
      while (size < part.size() && columns_of(part.substr(0, unicode::next(part, size))) <=
                                       limits_.columns + (part[0] == ' ' ? 1 : 0))
        size = unicode::next(part, size);
      const int columns = columns_of(part.substr(0, size));
      const double start = std::exchange(time, time + columns * seconds_a_column);
      add({start, time, std::string(part.substr(0, size)), columns}, cues);
      part.remove_prefix(size);
    }
  }
  return cues;
}

void CueBuilder::add(Unit unit, std::vector<Cue>& cues) {
  if (!units_.empty()) {
    Unit& last = units_.back();
    const bool is_joined =
        !may_break(unicode::code_point_at(last.text, unicode::previous(last.text, last.text.size())),
                   unicode::code_point_at(unit.text, 0));
    if (is_joined && bare_columns(last) + unit.columns <= limits_.columns) {
      last.text += unit.text;
      last.columns += unit.columns;
      if (is_spoken(unit.text)) last.end = std::max(last.end, unit.end);
      columns_ += unit.columns;
      return;
    }
    if (unit.start - last.end >= kCuePause) {
      emit(cues, 0, unit.start);
    } else if (columns_ > int64_t{kCuesAtOnce} * limits_.columns * limits_.lines ||
               units_.size() >= kMostUnits) {
      emit(cues, kSparedCues, unit.start);
    }
  }
  columns_ += unit.columns;
  units_.push_back(std::move(unit));
}

std::vector<Cue> CueBuilder::flush() {
  std::vector<Cue> cues;
  if (!units_.empty()) emit(cues, 0, units_.back().end);
  return cues;
}

void CueBuilder::emit(std::vector<Cue>& cues, size_t spared, double next) {
  std::vector<size_t> ends = best_partition(
      units_.size(), [&](size_t start, size_t end) { return cost_of_cue(units_, start, end, limits_); });
  ends.resize(ends.size() - std::min(spared, ends.size() - 1));
  size_t first = 0;
  for (const size_t end : ends) {
    const Units own = Units(units_).subspan(first, end - first);
    const double start = std::max(own[0].start, last_end_),
                 room = end < units_.size() ? units_[end].start : next;
    last_end_ = std::clamp(std::max(own.back().end, std::min(start + kShortestCue, room)), start,
                           start + limits_.seconds);
    cues.push_back({start, last_end_, lines_of(own, limits_.columns)});
    for (const Unit& unit : own) columns_ -= unit.columns;
    first = end;
  }
  units_.erase(units_.begin(), units_.begin() + static_cast<ptrdiff_t>(first));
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

}  // namespace ingot
