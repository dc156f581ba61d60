#include "tasks/speech/windowed/stretches.h"

#include <algorithm>

namespace ingot::windowed {

Division divide(std::span<const Token> tokens, const SpecialTokens& ids, int64_t length) {
  const auto time = [&](Token token) { return std::clamp<int64_t>(token - ids.first_timestamp, 0, length); };
  const auto are_timestamps = [&](Token a, Token b) { return ids.is_timestamp(a) && ids.is_timestamp(b); };
  Division division{.covered = length};
  const auto take = [&](size_t count) {
    const std::span<const Token> taken = tokens.first(count);
    const int64_t end = ids.is_timestamp(taken.back()) ? time(taken.back()) : length;
    division.stretches.push_back({time(taken.front()), end, taken});
    tokens = tokens.subspan(count);
  };

  for (;;) {
    const auto pair = std::ranges::adjacent_find(tokens, are_timestamps);
    if (pair == tokens.end()) break;
    take(pair - tokens.begin() + 1);
  }
  if (tokens.empty()) return division;
  if (division.stretches.empty() || (tokens.size() > 1 && ids.is_timestamp(tokens.back()))) {
    take(tokens.size());
  } else if (division.stretches.back().end > 0) {
    division.covered = division.stretches.back().end;
  }
  return division;
}

}  // namespace ingot::windowed
